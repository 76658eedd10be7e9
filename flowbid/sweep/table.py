"""A sweep's tables. They take whatever figures the run folders hold."""

import contextlib
import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowbid.results.columns import column_names
from flowbid.results.rounds import worst_of
from flowbid.scenario.inputs import flatten
from flowbid.storage import folder
from flowbid.sweep.estimates import estimate
from flowbid.sweep.grid import OWN_COLUMNS
from flowbid.sweep.store import EndedRun
from flowbid_core.errors import InputError

Row = dict[str, Any]

# Each time that holds measured transfers, and the column that says what set it.
_LIMIT_COLUMNS = {
    "overlay.transfer_seconds": "overlay.limited_by",
    "last.transfer_seconds": "last.limited_by",
    "last.clock_seconds": "overlay.limited_by",
    "transfer_seconds": "limited_by",
    "clock_seconds": "clock_limited_by",
}


@dataclass(frozen=True)
class Tables:
    """The rows of each CSV file of that name in `folder`. docs/sweeps.md gives their columns."""

    folder: Path
    axes: tuple[str, ...]
    runs: list[Row]
    summary: list[Row]
    rounds: list[Row]
    curves: list[Row]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.runs if row["cause"]]

    def write(self) -> None:
        for name in "runs", "summary", "rounds", "curves":
            rows: list[Row] = getattr(self, name)
            columns = list({column: None for row in rows for column in row})
            lines = (columns, *(map(row.get, columns) for row in rows))
            folder.replace(self.folder / f"{name}.csv", folder.to_csv(lines).encode())


def gather(path: Path, axes: Sequence[str], ended: Iterable[EndedRun]) -> Tables:
    """Read these runs. One that failed has a row with its cause, and counts in no mean."""
    runs: list[Row] = []
    rounds: list[Row] = []
    for job, run, cause in ended:
        place = {**job.labels, "seed": job.seed}
        outcome = {"status": "failed" if cause else "completed", "cause": cause, "run": run.name}
        if cause:
            runs.append(place | {"consumer": None, "bidder": None} | outcome)
            continue
        for who, figures, own_rounds in _consumers(run):
            runs.append(place | who | outcome | _renamed(figures, axes))
            rounds += (place | who | {"round": r["round"]} | _renamed(r, axes) for r in own_rounds)
    keys = *axes, "consumer", "bidder"
    return Tables(
        folder=path,
        axes=tuple(axes),
        runs=runs,
        summary=_summarise(runs, keys),
        rounds=rounds,
        curves=_summarise(rounds, (*keys, "round")),
    )


def _consumers(run: Path) -> list[tuple[Row, Row, list[Row]]]:
    """Return who each consumer of a run is, its figures and the whole run's, and its rounds."""
    try:
        summary = json.loads((run / "summary.json").read_bytes())
        rounds = _read(run / "rounds.csv", "round", "consumer")
        extra = run / "consumers.csv"
        rows = _read(extra, "consumer", "bidder") if extra.exists() else []
        totals = {row["consumer"]: row for row in rows}
        consumers = []
        summary.setdefault("metric", {"name": "accuracy", "better": "higher"})  # of flowbid 0.1.0
        for name, own in summary.pop("consumers").items():
            own.setdefault("metrics", {"accuracy": own.get("accuracy")})
            own_rounds = [row for row in rounds if row["consumer"] == name]
            so_far: str | None = None
            for row in own_rounds:
                so_far = worst_of((so_far, row["limited_by"]))
                row["clock_limited_by"] = so_far
            last = dict(_figures(own_rounds[-1])) if own_rounds else {}
            figures = totals.get(name, {}) | dict(flatten(summary | own | {"last": last}))
            figures.pop("format")
            consumers.append(({"consumer": name, "bidder": own["bidder"]}, figures, own_rounds))
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise InputError(f"{run} is damaged ({error}); remove it to repeat the run") from None
    return consumers


def _figures(row: Row) -> Iterator[tuple[str, object]]:
    for name, value in row.items():
        if name not in OWN_COLUMNS and not isinstance(value, list):
            yield name, value


def _renamed(row: Row, axes: Sequence[str]) -> Row:
    """Return a row's figures, under names that no axis has."""
    return {f"result.{name}" if name in axes else name: value for name, value in _figures(row)}


def _summarise(rows: Iterable[Row], keys: Sequence[str]) -> list[Row]:
    groups: dict[tuple[object, ...], dict[str, list[float]]] = {}
    limits: defaultdict[tuple[object, ...], set[str | None]] = defaultdict(set)
    for row in rows:
        place = tuple(row[key] for key in keys)
        group = groups.setdefault(place, {})
        for name, value in _figures(row):
            if name not in keys and isinstance(value, int | float) and math.isfinite(value):
                group.setdefault(name, []).append(value)
                if name in _LIMIT_COLUMNS:
                    limits[place, name].add(row.get(_LIMIT_COLUMNS[name]))
    summary = []
    for place, group in groups.items():
        for metric, values in group.items():
            summary.append(
                {
                    **dict(zip(keys, place, strict=True)),
                    "metric": metric,
                    **estimate(values)._asdict(),
                    "limited_by": worst_of(limits.get((place, metric), ())),
                }
            )
    return summary


def _read(path: Path, *keys: str) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        names, *rows = filter(None, csv.reader(file))
    # A task may call a metric what the sweep calls a column.
    ours = {*OWN_COLUMNS, "clock_limited_by"} - set(keys)
    columns = column_names(map(folder.as_given, names), ours, "metrics")
    return [dict(zip(columns, map(_value, row), strict=True)) for row in rows]


def _value(text: str | None) -> object:
    if not text:
        return None
    if text in ("True", "False"):
        return text == "True"
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    return text
