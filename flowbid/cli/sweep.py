"""`flowbid sweep`. The command imports what it needs, so that --help is instant."""

from pathlib import Path
from typing import Annotated

import typer

from flowbid.cli import completion
from flowbid_core.errors import RunError


def sweep(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[SWEEP]",
            help="A sweep, or a scenario to vary: a YAML file, or a built-in such as tang.",
        ),
    ] = "demo",
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY.PATH=[A,B]", help="Try each of these values. Repeatable."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="LIST", help="The seeds, as 1-10 or 1,2,7.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY.PATH=VALUE",
            autocompletion=completion.settings,
            help="Change every run. Repeatable.",
        ),
    ] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Predict the network. Needs no Mininet.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The sweep's folder. By default, runs/NAME-TAG."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Runs at once. By default one a core, or one in Mininet."
        ),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")
    ] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC", help="Print this column of runs.csv. Repeatable."),
    ] = None,
) -> None:
    """Run a grid of settings and seeds into one table. The same command resumes it."""
    from flowbid.results.rounds import EMULATOR_LIMITS
    from flowbid.sweep import definition, run, view
    from flowbid.terminal import progress, tables

    grid = definition.load(name, overrides or (), vary or (), seeds)
    results = run.run(grid, run.Options(simulate, out, jobs, ray))
    if results.summary:
        progress.say(tables.rendered(view.summary(results, show or grid.show)))
    if faulty := {row["run"] for row in results.runs if row.get("faults")}:
        progress.say(f"\nA bidder faulted in {len(faulty)} of the runs; see faults in runs.csv.")
    if slowed := {r["run"] for r in results.runs if r.get("overlay.limited_by") in EMULATOR_LIMITS}:
        progress.say(
            f"\nIn {len(slowed)} of the runs, loss or the emulator's CPU set some transfer times; "
            "see limited_by in summary.csv."
        )
    if idle := {row["run"] for row in results.runs if row.get("untrained")}:
        progress.say(
            f"\nIn {len(idle)} of the runs a model never changed; see untrained in runs.csv."
        )
    progress.say(f"\nThe tables are in {results.folder}")
    if failed := results.failed:
        raise RunError(
            f"{len(failed)} of the runs failed, and the same command tries again; "
            f"{failed[0]['run']}: {failed[0]['cause']}"
        )
