"""What is compared. A case is a run, or the runs of one point of a sweep's grid."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from flowbid.report.subject import name_of, settings_of
from flowbid.results import exports
from flowbid.scenario.inputs import flatten
from flowbid.storage import folder
from flowbid.sweep.job import title_of
from flowbid_core.errors import InputError
from flowbid_core.events import Figures, Metric
from flowbid_core.reading.spelling import printable


class RoundFigures(NamedTuple):
    """Where a run stood after a round."""

    round: int
    metrics: Figures
    clock: float
    link_bytes: int
    paid: float


@dataclass(frozen=True)
class RunFigures:
    """A run's summary.json by dotted key, each bidder's part of it, and its curve."""

    metric: Metric
    figures: dict[str, Any]
    bidders: dict[str, dict[str, Any]]
    steps: list[RoundFigures]

    @classmethod
    def read(cls, path: Path) -> Self:
        results = folder.read(path)
        summary: dict[str, Any] = exports.summary(results)
        consumers = summary.pop("consumers")
        steps, link_bytes, paid = [], 0, 0.0
        for row, part in zip(exports.round_rows(results), results.parts, strict=True):
            link_bytes += row.predicted_link_bytes if row.link_bytes is None else row.link_bytes
            paid += row.paid
            metrics = part.model.score.metrics if part.model.score else {}
            steps.append(RoundFigures(row.round, metrics, row.clock_seconds, link_bytes, paid))
        if any(round.session for round in results.rounds):  # several models, so no one curve
            steps = []
        figures = dict(flatten(summary)) | {
            "rounds": len(results.scored),
            **dict(flatten({"metrics": _means([own["metrics"] for own in consumers.values()])})),
            "paid": sum(own["spent"] for own in consumers.values()),
            "link_bytes": link_bytes,
            "clock": steps[-1].clock if steps else None,
        }
        labels = results.market.bidders
        bidders = {f"{c} {label}": dict(flatten(consumers[c])) for c, label in labels.items()}
        return cls(results.started.metric, figures, bidders, steps)


def _means(consumers: Sequence[Figures]) -> Figures:
    """Return each metric's mean over the consumers that have a value of it."""
    values: dict[str, list[float]] = {}
    for own in consumers:
        for name, value in own.items():
            if value is not None:
                values.setdefault(name, []).append(value)
    return {name: sum(own) / len(own) for name, own in values.items()}


@dataclass(frozen=True)
class Case:
    """`settings` are its first run's, and `failed` counts a sweep's runs that are left out."""

    label: str
    runs: list[RunFigures]
    settings: dict[str, Any]
    failed: int = 0


def gather(paths: Sequence[Path], labels: Sequence[str]) -> list[Case]:
    """Read run and sweep folders, which are called by `labels` or else by their names."""
    if labels and len(labels) != len(paths):
        raise InputError(f"--label: give one for each of the {len(paths)} folders, or none")
    names = labels or [name_of(path) for path in paths]
    if not labels and len(set(names)) < len(names):
        names = [str(path) for path in paths]
    names = [printable(name) for name in names]
    if twice := [a for a, b in itertools.pairwise(sorted(names)) if a == b]:
        raise InputError(f"{twice[0]} is given twice")
    cases: list[Case] = []
    for path, name in zip(paths, names, strict=True):
        if (path / folder.EVENTS).is_file():
            cases.append(Case(name, [RunFigures.read(path)], settings_of(path)))
        elif (path / "runs.csv").is_file():
            cases += _points(path, name, named=bool(labels) or len(paths) > 1)
        else:
            raise InputError(f"{path} is not the folder of a run or of a sweep")
    if not any(case.runs for case in cases):
        raise InputError("there is nothing to compare, as no run of these sweeps has completed")
    return cases


def _points(path: Path, name: str, named: bool) -> Iterator[Case]:
    file = path / "runs.csv"
    points: dict[str, dict[str, bool]] = {}
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            for row in csv.DictReader(text):
                axes = itertools.takewhile(lambda column: column != "seed", row)
                point = title_of(
                    {folder.as_given(axis): folder.as_given(row[axis]) for axis in axes}
                )
                label = f"{name * named} {point}".strip() or name
                points.setdefault(label, {})[row["run"]] = row["status"] == "completed"
    except (UnicodeDecodeError, csv.Error, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error}); the sweep's command rewrites it") from None
    for label, completed in points.items():
        runs = [path / "runs" / run for run, done in completed.items() if done]
        settings = settings_of(runs[0]) if runs else {}
        if len(runs) > 1:
            settings["seed"] = None
        yield Case(label, [*map(RunFigures.read, runs)], settings, len(completed) - len(runs))
