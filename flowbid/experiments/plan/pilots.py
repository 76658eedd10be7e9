"""Running pilots. They are the runs of one sweep, so they share the cores, and none repeats."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from flowbid.experiments.plan.choices import Choice
from flowbid.experiments.plan.curves import Evidence, curve_of, with_margin
from flowbid.sweep import run
from flowbid.sweep.grid import Axis, Sweep
from flowbid_core.errors import RunError

_LONGER = 2
"""How many times the rounds of a screening pilot a confirming one may take."""


@dataclasses.dataclass(frozen=True)
class Goal:
    """`limit` is the most rounds that a run may take, and `budget` the most that it may pay."""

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


@dataclasses.dataclass(frozen=True)
class Pilots:
    """The first of `seeds` screens, for `rounds` rounds, and the others confirm."""

    base: Sweep
    goal: Goal
    seeds: Sequence[int]
    rounds: int
    folder: Path
    say: Callable[[str], None]

    def screen(self, choices: Sequence[Choice]) -> Mapping[Choice, Evidence]:
        """These pilots know no target, so they serve the plan for any other too."""
        self.say(f"Screening {'; '.join(map(_title, choices))}")
        return self._run(choices, self.seeds[:1], self.rounds, stop=None)

    def confirm(self, choice: Choice) -> Evidence:
        self.say(f"Confirming {_title(choice)}")
        stop = min(with_margin(self.goal.target, self.goal.validation), 1.0)
        return self._run([choice], self.seeds[1:], _LONGER * self.rounds, stop)[choice]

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
        evidence = {}
        for label, rows in itertools.groupby(tables.rounds, lambda row: row["pilot"]):
            runs = itertools.groupby(rows, lambda row: row["seed"])
            curves = [curve_of(list(rounds), goal.limit, goal.budget) for _, rounds in runs]
            evidence[labelled[label]] = Evidence(curves, goal.validation)
        return evidence


def _title(choice: Choice) -> str:
    return f"{choice.size} in {choice.spread.shard}s x{choice.epochs}"
