"""One plan: check the request, search, and say what to run."""

import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bidding.quality.forecast import MOST_ROUNDS
from bidding.reverse.settings import ReverseSettings
from fl_nodes.agents.scheduler import Scheduler
from flowbid.experiments.plan.choices import Choices, choices_for
from flowbid.experiments.plan.curves import Prediction
from flowbid.experiments.plan.pilots import Goal, Pilots
from flowbid.experiments.plan.scale import Scale
from flowbid.experiments.plan.search import Findings, search
from flowbid.scenario import loader
from flowbid.scenario.model import Scenario, resolve
from flowbid.scenario.targets import require_possible
from flowbid.sweep import definition
from flowbid.sweep.grid import as_yaml
from flowbid.sweep.job import slug, tag
from flowbid_core.errors import InputError

_LIMIT = 100
_VALIDATION = 5000
"""On 500 examples, which of them a seed draws would decide the rounds more than the plan does."""
_SEED_OFFSET = 1000
"""Keeps the pilots' seeds apart from those that people go on to run."""


@dataclass(frozen=True)
class Request:
    """`target` is a value of the task's metric.

    `vary` holds the values to choose among, for any of the three keys that a plan chooses.
    """

    scenario: str
    target: float
    overrides: Sequence[str] = ()
    vary: Mapping[str, Sequence[int]] = field(default_factory=dict)
    pilots: int = 5
    pilot_rounds: int = 6
    out: Path | None = None


@dataclass(frozen=True)
class TrainingPlan:
    """If the request's target is out of reach, `goal` has the best that is not."""

    request: Request
    goal: Goal
    reachable: bool
    scale: Scale
    findings: Findings
    seeds: Sequence[int]
    folder: Path

    @property
    def target(self) -> float:
        """The goal, in the task's metric."""
        return self.request.target if self.reachable else self.scale.value_of(self.goal.target)

    @property
    def prediction(self) -> Prediction:
        return self.findings.evidence[self.findings.chosen].predict(self.goal.target)

    @property
    def settings(self) -> dict[str, object]:
        return dict(sorted((self.findings.chosen.settings() | self.goal.settings()).items()))

    @property
    def overrides(self) -> list[str]:
        """The user's own changes to the scenario, and then the plan's."""
        ours = (f"{key}={as_yaml(value)}" for key, value in self.settings.items())
        return [*(own for own in self.request.overrides if _key(own) not in self.settings), *ours]

    @property
    def command(self) -> str:
        flags = (word for override in self.overrides for word in ("--set", override))
        return shlex.join(["flowbid", "run", self.request.scenario, *flags])


def make(request: Request, say: Callable[[str], None] = lambda _: None) -> TrainingPlan:
    """InputError comes before any pilot, and RunError if one fails."""
    fixed = set(map(_key, request.overrides))
    if "market.target_quality" in fixed:
        raise InputError("--set market.target_quality: a plan sets this itself, from --target")
    if conflicts := fixed & request.vary.keys():
        raise InputError(f"--set {min(conflicts)}: this key is also given to --vary")
    scenario = loader.load(request.scenario, request.overrides)
    if not isinstance(scenario.market, ReverseSettings):
        raise InputError(
            f"a plan is for the reverse market, and this scenario's is {scenario.market.kind}"
        )
    scenario = resolve(scenario).scenario
    if Scheduler(scenario.training.schedule).concurrency:
        raise InputError(
            "training.schedule: a plan chooses market.required_samples, which a schedule with "
            "slots does not use; sweep its parameters instead"
        )
    if not scenario.has_dataset:
        raise InputError(
            "training.trainer: a plan chooses the owners' data and epochs, and this trainer "
            "brings its own; use flowbid sweep"
        )
    metric = scenario.metric
    require_possible(metric, request.target, "--target")
    seeds = [(scenario.seed + _SEED_OFFSET + n) % 2**63 for n in range(1 + request.pilots)]
    choices = choices_for(scenario, seeds, request.vary, fixed)
    goal = _goal(scenario, choices, fixed)
    base = definition.load(request.scenario, request.overrides)
    name = f"plan-{slug(base.name)}-{tag([loader.dump(scenario), sorted(fixed)])}"
    folder = request.out or Path("runs", name)
    pilots = Pilots(base, goal, metric, seeds, request.pilot_rounds, folder, say)
    pilots.screen([choices.start])
    # New pilots refine the target's quality. A search that needed none is the last.
    while (quality := pilots.scale.quality_of(request.target)) != goal.target:
        pilots.goal = goal = replace(goal, target=quality)
        findings = search(goal.target, choices, pilots)
    evidence = findings.evidence[findings.chosen]
    reachable = evidence.cautious_payments(goal.target) is not None
    if not reachable:
        goal = replace(goal, target=evidence.best_target())
    return TrainingPlan(request, goal, reachable, pilots.scale, findings, seeds, folder)


def _goal(scenario: Scenario, choices: Choices, fixed: set[str]) -> Goal:
    data, market, limit = scenario.data, scenario.market, scenario.training.rounds
    assert isinstance(market, ReverseSettings)
    if limit > MOST_ROUNDS:
        raise InputError(f"training.rounds: a plan looks {MOST_ROUNDS:,} rounds ahead at most")
    available = len(data.load().train.labels)
    held = 0 if data.overlap else max(spread.most_held for spread in choices.spreads)
    roomy = max(data.validation, min(_VALIDATION, available // 10, available - held))
    if data.is_natural:  # a larger set would take examples from the owners
        roomy = data.validation
    return Goal(
        0.0,  # until a pilot has shown what quality the target is
        limit if "training.rounds" in fixed else max(limit, _LIMIT),
        data.validation if "data.validation" in fixed else roomy,
        market.budget if market.budget is not None and market.budget_per == "run" else math.inf,
    )


def _key(override: str) -> str:
    return override.partition("=")[0].strip()
