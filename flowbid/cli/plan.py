"""`flowbid plan`. The command imports what it needs, so that --help is instant."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from flowbid.cli import completion
from flowbid_core.errors import InputError, suggest


def plan(
    target: Annotated[
        str,
        typer.Option(
            metavar="VALUE",
            help="What the task's metric must reach: an accuracy as 0.82 or 82%, an RMSE as 10.",
        ),
    ],
    scenario: Annotated[
        str,
        typer.Argument(
            help="A reverse market: a YAML file, or a built-in such as small.",
            autocompletion=completion.scenarios,
        ),
    ] = "demo",
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY.PATH=VALUE",
            autocompletion=completion.settings,
            help="Fix one setting. Repeatable.",
        ),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY.PATH=[A,B]",
            help="The values to choose among, for market.required_samples, data.samples or "
            "training.epochs. Repeatable.",
        ),
    ] = None,
    pilots: Annotated[
        int, typer.Option(metavar="N", min=1, max=100, help="The seeds behind a prediction.")
    ] = 5,
    pilot_rounds: Annotated[
        int,
        typer.Option(
            metavar="N", min=4, max=1000, help="A pilot's rounds. A finalist's may take twice that."
        ),
    ] = 6,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The pilots' folder. By default, runs/plan-NAME-TAG."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan as JSON.")] = False,
) -> None:
    """Find the cheapest data size, distribution and epochs for a target, by short pilot runs."""
    from flowbid.experiments.plan import planner, view
    from flowbid.terminal import progress, tables

    request = planner.Request(
        scenario, _number(target), overrides or (), _values(vary or []), pilots, pilot_rounds, out
    )
    with contextlib.redirect_stdout(sys.stderr):  # a plug-in's prints would spoil the JSON
        made = planner.make(request, progress.say)
    if as_json:
        progress.say(json.dumps(view.document(made)))
        return
    progress.say("\n".join([tables.rendered(view.table(made)), "", *view.verdict(made)]))


def _number(text: str) -> float:
    number = text.strip()
    if number.endswith("%"):
        number = f"{number[:-1]}e-2"  # exact, where a division by 100 would round
    try:
        return float(number)
    except ValueError:
        raise InputError(f"--target should be a number, as 10, 0.82 or 82%; got {text}") from None


def _values(flags: list[str]) -> dict[str, list[int]]:
    from flowbid.experiments.plan.choices import EPOCHS, SHARD, SIZE

    keys = SIZE, SHARD, EPOCHS
    values = {}
    for flag in flags:
        key, _, text = map(str.strip, flag.partition("="))
        if key not in keys:
            raise InputError(f"--vary {key}: a plan does not choose this; {suggest(key, keys)}")
        if key in values:
            raise InputError(f"--vary {key} is given twice; list all its values in one")
        numbers = [part.strip() for part in text.strip("[]").split(",")]
        if not all(n.isdecimal() and len(n) < 10 and int(n) for n in numbers):
            raise InputError(f"--vary {flag}: expected whole numbers over 0, as {key}=[1, 2]")
        values[key] = list(map(int, numbers))
    return values
