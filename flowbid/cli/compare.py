"""`flowbid compare`. The command imports what it needs, so that --help is instant."""

from pathlib import Path
from typing import Annotated

import typer

from flowbid.cli.report import Export
from flowbid_core.errors import InputError


def compare(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders of runs, or of sweeps.")
    ],
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="TEXT", help="What to call each folder. Repeatable."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page.")] = Path("compare.html"),
    export: Export = None,
) -> None:
    """Set runs or sweeps side by side, in one page."""
    from flowbid.experiments.compare import cases, side_by_side
    from flowbid.report import cells, page
    from flowbid.report.export import write_exports
    from flowbid.storage import folder
    from flowbid.terminal import tables

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: the name should end in .html")
    if not out.parent.is_dir():
        raise InputError(f"--out {out}: there is no folder {out.parent}")
    if out.exists() and not page.is_ours(out):
        raise InputError(f"{out} is there already, and is not flowbid's; choose another --out")
    compared = cases.gather(folders, labels or ())
    document = side_by_side.document(compared)
    if export:
        write_exports(document, export)
    folder.replace(out, page.page(document))

    totals = side_by_side.totals(compared)
    columns = [heading for heading, _ in totals.columns]
    shown = tables.table("", columns, cells.shown(totals), "Name|Network")
    tables.console().print(shown, "", *document.notes, str(out), sep="\n")
