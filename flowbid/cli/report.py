"""`flowbid report`. The command imports what it needs, so that --help is instant."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from flowbid_core.errors import InputError

Export = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Also write charts as PDF and SVG, and tables as CSV and LaTeX, here."
    ),
]


def report(
    run_folder: Annotated[Path, typer.Argument(metavar="DIR")],
    export: Export = None,
    round: Annotated[
        int | None,
        typer.Option(metavar="N", help="The round that exported maps and auctions show."),
    ] = None,
) -> None:
    """Rebuild a run's tables, summary and report from its events, and export its figures."""
    from flowbid.report import files, of_run
    from flowbid.report.export import write_exports
    from flowbid.report.subject import Subject
    from flowbid.storage import folder

    if round is not None and not export:
        raise InputError("--round chooses what is exported, so it needs --export")
    results = folder.read(run_folder)
    if round is not None and not 1 <= round <= len(results.rounds):
        raise InputError(f"--round {round}: the run has {len(results.rounds)} finished rounds")
    if export:
        subject = Subject.of(run_folder, results)
        subject = dataclasses.replace(subject, only_round=round or len(results.rounds))
        write_exports(of_run.document(subject), export)
    folder.write_results(run_folder, results)
    files.save(run_folder, results)
    print(*filter(None, (run_folder / files.PAGE, export)), sep="\n")
