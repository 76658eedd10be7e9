"""The `flowbid` command. Each command imports what it needs, so that --help is instant."""

import gc
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from flowbid import exiting, signals
from flowbid.cli import completion
from flowbid.cli.compare import compare
from flowbid.cli.init import init
from flowbid.cli.plan import plan
from flowbid.cli.replay import replay
from flowbid.cli.report import report
from flowbid.cli.sweep import sweep
from flowbid.cli.topology import topology
from flowbid_core.errors import InputError, RunError

app = typer.Typer(
    help="A testbed for auction-based federated learning on a software-defined network.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print("flowbid", importlib.metadata.version("flowbid"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Declare the options that come before a command."""


@app.command()
def run(
    scenario: Annotated[
        str | None,
        typer.Argument(
            help="A YAML file, or a built-in such as demo (the default), small or forward.",
            autocompletion=completion.scenarios,
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY.PATH=VALUE",
            help="Change one setting. Repeatable.",
            autocompletion=completion.settings,
        ),
    ] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Predict the network. Needs no Mininet.")
    ] = False,
    cli: Annotated[
        bool, typer.Option("--cli", help="Open the Mininet CLI before the first round.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. By default, runs/DATE-TIME.")
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Go on with a broken run, from its last whole round."),
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip report.html.")] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep report.html up to date as the run goes.")
    ] = False,
) -> None:
    """Auction off training, install the overlay, and train a model across it."""
    began = time.monotonic()
    from flowbid import launch
    from flowbid.scenario import loader
    from flowbid.scenario.model import resolve

    options = launch.RunOptions(
        simulate=simulate, cli=cli, out=out, report=not no_report, watch=watch
    )
    if resume and (scenario or overrides or out):
        raise InputError("--resume takes the run as it began, so no SCENARIO, --set or --out")
    if resume:
        launch.resume(resume, options, began)
    else:
        named = "demo" if scenario is None else scenario
        launch.run(resolve(loader.load(named, overrides or ())), options, began)


@app.command()
def doctor() -> None:
    """Try what this machine can do, and say how to get the rest."""
    from flowbid.cli.doctor import examine
    from flowbid.terminal import tables

    marks = {True: "ok", False: "no", None: "?"}
    rows = [(marks[finding.ok], finding.subject, finding.text) for finding in examine()]
    tables.console().print(tables.table("", "|part|finding", rows, "|part|finding"))


app.command()(report)
app.command()(compare)
app.command()(init)
app.command()(sweep)
app.command()(plan)
app.command()(topology)
app.command()(replay)


@exiting.briskly()
def main() -> None:
    gc.set_threshold(100_000, 50, 100)  # imports make many objects, and no garbage
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin
    signals.raise_on_termination()
    try:
        app()
    except signals.Terminated as stop:
        sys.exit(128 + stop.args[0])
    except (InputError, RunError, OSError) as error:
        print("flowbid:", *str(error).split(), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
