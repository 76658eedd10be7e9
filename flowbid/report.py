"""report.html: a run's tables as one page."""

import io

from flowbid import views
from flowbid.results import Results
from flowbid.tables import console

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>flowbid run</title>
<style>{stylesheet} body {{ color: {foreground}; background: {background}; margin: 2em; }}</style>
</head><body><pre>{code}</pre></body></html>
"""


def page(results: Results) -> str:
    out = console(record=True, file=io.StringIO())
    started, ended = results.started, results.ended
    status = ended.status if ended else "stopped"
    out.print(f"flowbid {started.version}, {started.backend}: {status}", style="bold")
    if ended and ended.cause:
        out.print(ended.cause)
    if results.scored:
        for view in (
            views.closing(results),
            views.training(results),
            views.cost(results),
            views.auction(results),
        ):
            out.print("", view)
    return out.export_html(code_format=_PAGE)
