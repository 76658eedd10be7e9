"""Running pilots. They are the runs of one sweep, so they share the cores, and none repeats."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from flowbid.experiments.plan.choices import Choice
from flowbid.experiments.plan.curves import Evidence, curve_of, with_margin
from flowbid.experiments.plan.scale import Scale
from flowbid.results import exports
from flowbid.storage import folder
from flowbid.sweep import run
from flowbid.sweep.grid import Axis, Sweep
from flowbid_core.errors import RunError
from flowbid_core.events import Metric

_LONGER = 2
"""How many times the rounds of a screening pilot a confirming one may take."""


@dataclasses.dataclass(frozen=True)
class Goal:
    """`target` is a quality. `limit` is the most rounds of a run, and `budget` what it may pay."""

    target: float
    limit: int
    validation: int
    budget: float

    def settings(self) -> dict[str, object]:
        return {
            "data.validation": self.validation,
            "market.target_quality": self.target,
            "training.rounds": self.limit,
        }


@dataclasses.dataclass
class Pilots:
    """The first of `seeds` screens, for `rounds` rounds, and the others confirm."""

    base: Sweep
    goal: Goal
    metric: Metric
    seeds: Sequence[int]
    rounds: int
    folder: Path
    say: Callable[[str], None]
    _screened: dict[Choice, Evidence] = dataclasses.field(default_factory=dict)
    _confirmed: dict[Choice, Evidence] = dataclasses.field(default_factory=dict)
    _pairs: dict[int, list[tuple[float, float]]] = dataclasses.field(default_factory=dict)

    @property
    def scale(self) -> Scale:
        """What all pilots so far say of the metric and the quality."""
        if not self._pairs:
            raise RunError(
                f"no pilot gave a finite {self.metric.name}; if training diverged, lower "
                "training.learning_rate"
            )
        return Scale(self.metric, list(self._pairs.values()))

    def screen(self, choices: Sequence[Choice]) -> Mapping[Choice, Evidence]:
        """These pilots know no target, so they serve the plan for any other too."""
        if new := [choice for choice in choices if choice not in self._screened]:
            self.say(f"Screening {'; '.join(map(_title, new))}")
            self._screened |= self._run(new, self.seeds[:1], self.rounds, stop=None)
        return {choice: self._screened[choice] for choice in choices}

    def confirm(self, choice: Choice) -> Evidence:
        """They stop at the target only if it is an accuracy. Another's quality may yet change."""
        if choice not in self._confirmed:
            self.say(f"Confirming {_title(choice)}")
            passed = min(with_margin(self.goal.target, self.goal.validation), 1.0)
            stop = passed if self.scale.is_accuracy else None
            self._confirmed |= self._run([choice], self.seeds[1:], _LONGER * self.rounds, stop)
        return self._confirmed[choice]

    def _run(
        self, choices: Sequence[Choice], seeds: Sequence[int], rounds: int, stop: float | None
    ) -> dict[Choice, Evidence]:
        goal = self.goal
        rounds = min(rounds, goal.limit)
        own: dict[str, object] = {"training.rounds": rounds, "market.target_quality": stop}
        own |= {"market.give_up_after": None, "events": []}  # a fault would bend a pilot's curve
        ending = f"{rounds} rounds to {stop} of {goal.validation}"
        labelled = {f"{_title(choice)}, {ending}": choice for choice in choices}
        axis: Axis = {name: goal.settings() | c.settings() | own for name, c in labelled.items()}
        sweep = dataclasses.replace(self.base, axes={"pilot": axis}, seeds=tuple(seeds))
        tables = run.run(sweep, run.Options(simulate=True, out=self.folder), say=lambda _: None)
        if tables.failed:
            row = tables.failed[0]
            raise RunError(f"the pilot {self.folder / 'runs' / row['run']} failed: {row['cause']}")
        rounds_of: dict[Choice, list[list[dict[str, Any]]]] = {choice: [] for choice in choices}
        for row in tables.runs:
            rounds_of[labelled[row["pilot"]]].append(self._read(row["run"], row["seed"]))
        scale = self.scale
        validation = goal.validation if scale.is_accuracy else None
        return {
            choice: Evidence([curve_of(r, goal.limit, goal.budget, scale) for r in own], validation)
            for choice, own in rounds_of.items()
        }

    def _read(self, name: str, seed: int) -> list[dict[str, Any]]:
        """Return a pilot's rounds, and note its validation set's metric, which no table has."""
        results = folder.read(self.folder / "runs" / name)
        for score in (part.model.score for part in results.parts):
            if score and (value := score.validation.get(self.metric.name)) is not None:
                self._pairs.setdefault(seed, []).append((score.quality, value))
        return [row._asdict() for row in exports.round_rows(results)]


def _title(choice: Choice) -> str:
    return f"{choice.size} in {choice.spread.shard}s x{choice.epochs}"
