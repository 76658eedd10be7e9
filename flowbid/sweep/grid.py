"""A sweep as data, and the cells that it stands for."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flowbid_core.errors import InputError

MOST_RUNS = 10_000
OWN_COLUMNS = "seed", "consumer", "bidder", "status", "cause", "run", "round"
STATISTICS = "metric", "n", "mean", "sd", "low", "high", "limited_by"

Label = str | int | float
Settings = Mapping[str, object]
"""Values by their `key.path`."""
Axis = Mapping[Label, Settings]
"""The settings that each label stands for."""


@dataclass(frozen=True)
class Cell:
    """One run: its label on each axis, and its changes to the scenario, written as for --set."""

    labels: dict[str, Label]
    seed: int | None
    overrides: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    """With no `seeds`, each cell keeps its scenario's. `files` are those that plug-ins open."""

    name: str
    scenario: str = "demo"
    settings: Settings = field(default_factory=dict)
    axes: Mapping[str, Axis] = field(default_factory=dict)
    seeds: tuple[int, ...] = ()
    files: tuple[Path, ...] = ()
    show: tuple[str, ...] = ()

    def cells(self) -> Iterator[Cell]:
        """Yield the grid seed by seed, so that a sweep cut short has whole comparisons."""
        self._check()
        points = itertools.product(*self.axes.values())
        for seed, labels in itertools.product(self.seeds or [None], points):
            chosen = dict(zip(self.axes, labels, strict=True))
            settings = {**self.settings} | ({} if seed is None else {"seed": seed})
            for name, label in chosen.items():
                settings |= self.axes[name][label]
            # A section comes before its keys, or it would wipe them out.
            keys = sorted(settings, key=lambda key: key.count("."))
            yield Cell(chosen, seed, tuple(f"{key}={as_yaml(settings[key])}" for key in keys))

    def varied(self) -> dict[str, str]:
        """Return the name of the axis that sets each varied key."""
        setters = {"seed": "seeds"} if self.seeds else {}
        for name, axis in self.axes.items():
            for key in itertools.chain.from_iterable(axis.values()):
                if key == "seed":
                    raise InputError(f"vary: {name} cannot set the seed; give seeds instead")
                if setters.setdefault(key, name) != name:
                    raise InputError(f"vary: {setters[key]} and {name} both set {key}")
        return setters

    def _check(self) -> None:
        self.varied()
        for name in self.axes:
            if name in (*OWN_COLUMNS, *STATISTICS):
                raise InputError(f"vary: {name} is a column of the tables; choose another name")
        runs = math.prod(map(len, self.axes.values()), start=len(self.seeds) or 1)
        if runs > MOST_RUNS:
            raise InputError(f"{runs:,} runs are over a sweep's limit of {MOST_RUNS:,}")


def axis_of(key: str, values: list[object]) -> Axis:
    """Return the axis on which one key takes each of these values, which are their own labels."""
    axis: dict[Label, Settings] = {}
    for value in values:
        if (label := label_of(value)) in axis:
            raise InputError(f"vary: {key} has {label} twice")
        axis[label] = {key: value}
    return axis


def label_of(value: object) -> Label:
    if isinstance(value, Label) and not isinstance(value, bool):
        return value
    return as_yaml(value)


def as_yaml(value: object) -> str:
    """Write a value on one line. It is JSON, which YAML includes."""
    return json.dumps(value, ensure_ascii=False, default=str)
