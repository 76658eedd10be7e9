"""`flowbid replay`. The command imports what it needs, so that --help is instant."""

import contextlib
import dataclasses
import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from flowbid_core.errors import InputError
from flowbid_core.reading.spelling import respell

if TYPE_CHECKING:
    from bidding.bidders.bidder import Bidder, Terms
    from bidding.forward.replay import Outcome

_CHOICE = re.compile(r"(?P<use>.+?\.py:\w+|[^:]*)(?::(?P<parameters>.*))?", re.DOTALL)
_BEFORE_A_KEY = re.compile(r",(?=\s*\w+\s*=)")


def replay(
    history: Annotated[Path, typer.Argument(help="The CSV log that bidders are fitted to.")],
    requests: Annotated[Path, typer.Argument(help="The CSV log that they bid on, in order.")],
    budget: Annotated[int, typer.Option(metavar="B", help="What each episode may spend.")],
    episode: Annotated[int, typer.Option(metavar="N", help="The requests in an episode.")],
    bidder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:KEY=VALUE,...]",
            help="A built-in, or FILE.py:CLASS. Repeatable. By default, every built-in.",
        ),
    ] = None,
    value: Annotated[
        float | None,
        typer.Option(help="Revenue from a unit of utility. By default, what the history paid."),
    ] = None,
    roi_floor: Annotated[float, typer.Option(help="Least revenue over spending; 0 is none.")] = 0,
    reserve: Annotated[int, typer.Option(help="The least that a win costs.")] = 0,
    max_bid: Annotated[
        int | None, typer.Option(help="By default, the history's highest price, rounded up.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For bidders that draw at random.")] = 0,
    timeout: Annotated[float, typer.Option(help="Seconds after which a bid has stalled.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Run bidders on a recorded log, beside the most that any bidder could have won."""
    from bidding.forward import hindsight, log
    from bidding.forward import replay as engine

    for option, given, low, high in (
        ("budget", budget, 0, 10**12),
        ("episode", episode, 1, 10**9),
        ("value", value, 1e-12, 10**12),
        ("roi-floor", roi_floor, 0, 10**12),
        ("max-bid", max_bid, 1, log.PRICE_LIMIT),
        ("timeout", timeout, 0.001, 10**6),
    ):
        _check(option, given, low, high)
    outcomes = {}
    with contextlib.redirect_stdout(sys.stderr):  # a bidder's prints would spoil the JSON
        bidders = _create(bidder, seed)
        past, future = log.read_history(history), log.read_requests(requests)
        terms = engine.default_terms(past, future, budget, episode)
        terms = dataclasses.replace(
            terms,
            value=value or terms.value,
            roi_floor=roi_floor,
            reserve=reserve,
            max_bid=max_bid or terms.max_bid,
        )
        _check("reserve", reserve, 0, terms.max_bid)
        while bidders:
            name = next(iter(bidders))  # and popped, so that its tables are freed
            outcome = engine.replay(bidders.pop(name), past, future, terms, seed, timeout)
            if outcome.faults:
                count = "1 fault" if outcome.faults == 1 else f"first of {outcome.faults:,} faults"
                print(f"flowbid: {name} {outcome.first_fault} ({count})", file=sys.stderr)
            outcomes[name] = outcome
    best = {
        name: None if worth is None else hindsight.optimum(worth, future.price, terms)
        for name, worth in (("utility", future.utility), ("estimate", future.estimate))
    }
    if as_json:
        results = {name: dataclasses.asdict(outcome) for name, outcome in outcomes.items()}
        document = {"bidders": results, "hindsight": best, "terms": dataclasses.asdict(terms)}
        print(json.dumps(document))
    else:
        _show(outcomes, best, terms, len(future))


def _check(option: str, given: float | None, low: float, high: float) -> None:
    if given is not None and not low <= given <= high:
        raise InputError(f"--{option} should be from {low:,} to {high:,}, got {given}")


def _create(choices: list[str] | None, seed: int) -> dict[str, Bidder]:
    """Build each bidder. It goes by its name, or by all that was typed if the name recurs."""
    from bidding.bidders import BIDDER

    slot = dataclasses.replace(BIDDER, key="--bidder")
    specs = {choice: _parse(choice) for choice in choices or slot.builtins}
    names = [respell(spec["use"], slot.builtins) for spec in specs.values()]
    return {
        name if names.count(name) == 1 else choice: slot.create(slot.resolve(spec), seed)
        for name, (choice, spec) in zip(names, specs.items(), strict=True)
    }


def _parse(choice: str) -> dict[str, Any]:
    parts = _CHOICE.fullmatch(choice.strip())
    assert parts
    spec = {"use": parts["use"]}
    for setting in filter(None, _BEFORE_A_KEY.split(parts["parameters"] or "")):
        key, equals, text = map(str.strip, setting.partition("="))
        if not equals or key in spec:
            raise InputError(f"--bidder {choice}: expected NAME:key=value,... with each key once")
        try:
            spec[key] = json.loads(text)
        except ValueError:
            spec[key] = text
    return spec


def _show(
    outcomes: dict[str, Outcome], best: dict[str, float | None], terms: Terms, requests: int
) -> None:
    from flowbid.terminal import tables

    optima = {name: most for name, most in best.items() if most is not None}

    def shares(won: dict[str, Any]) -> list[str | None]:
        pairs = [(won[name], most) for name, most in optima.items()]
        return [c for x, most in pairs for c in (f"{x:,.2f}", f"{x / most:.1%}" if most else None)]

    rows = [
        (
            name,
            f"{outcome.wins:,}",
            f"{outcome.spent:,}",
            f"{terms.value * outcome.utility / outcome.spent:.2f}" if outcome.spent else None,
            *shares(dataclasses.asdict(outcome)),
        )
        for name, outcome in outcomes.items()
    ]
    rows.append(("hindsight", None, None, None, *shares(optima)))
    title = (
        f"requests {requests:,}, episodes {math.ceil(requests / terms.requests):,}, "
        f"budget {terms.budget:,}, max bid {terms.max_bid:,}, value {terms.value:,.6g}"
    )
    columns = "|".join(["bidder|wins|spent|ROI", *(f"{name}|of best" for name in optima)])
    tables.console().print(tables.table(title, columns, rows, "bidder"))
