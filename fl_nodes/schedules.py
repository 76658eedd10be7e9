"""Schedules: how many owners a round hires, and when its updates are aggregated."""

import math
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from flowbid_core.plugins import Slot


@dataclass(frozen=True)
class Progress:
    """How many owners are `working`, and how many updates have `arrived` and wait.

    `seconds` have passed since the round's winners were chosen.
    """

    round: int
    working: int
    arrived: int
    seconds: float = 0.0


class Schedule(Protocol):
    """The plug-in `training.schedule`. Each winner uploads as soon as it has trained.

    It may also have any of these:

    - `concurrency`: the most owners at work. Winners then begin as slots come free, and those at
      work go on into the next round. Without it all begin at once, and the round's end stops them.
    - `weight(staleness)`: what an update is multiplied by. At 0, its owner is stopped.
    - `lockstep = True`: nobody uploads until all have trained, so that updates can be added on
      their way. Such a round waits for every winner, and `is_ready` is not asked.
    """

    def hires(self, progress: Progress) -> int:
        """Return the least number of winners, or with `concurrency` the exact number."""

    def is_ready(self, progress: Progress) -> bool:
        """Whether to aggregate now. It is asked at each arrival."""


class Sync:
    """Federated averaging's rounds (McMahan et al., 2017)."""

    lockstep = True

    def hires(self, progress: Progress) -> int:
        return 0

    def is_ready(self, progress: Progress) -> bool:
        return not progress.working


@dataclass
class FirstK:
    """Hires `hire` times as many as it waits for (Bonawitz et al., 2019)."""

    k: PositiveInt
    hire: Annotated[float, Field(ge=1, le=1000)] = 1.3

    def hires(self, progress: Progress) -> int:
        return math.ceil(round(self.hire * self.k, 6))  # or 1.1 times 10 would be 12

    def is_ready(self, progress: Progress) -> bool:
        return progress.arrived >= self.k


@dataclass
class FedBuff:
    """Buffered asynchronous aggregation (Nguyen et al., 2022)."""

    buffer: PositiveInt = 10
    concurrency: PositiveInt = 20
    decay: NonNegativeFloat = 0.5
    max_staleness: NonNegativeInt | None = None

    def hires(self, progress: Progress) -> int:
        free = self.concurrency - progress.working
        missing = self.buffer - progress.arrived
        if self.buffer == self.concurrency:
            # These fill the buffer, and anyone else would only train a model that is replaced.
            return max(missing - progress.working, 0)
        # Each arrival frees a slot, and the last one's is for the next round.
        return free + max(missing - 1, 0)

    def is_ready(self, progress: Progress) -> bool:
        return progress.arrived >= self.buffer

    def weight(self, staleness: int) -> float:
        if self.max_staleness is not None and staleness > self.max_staleness:
            return 0.0
        return math.pow(1 + staleness, -self.decay)


SCHEDULE = Slot[Schedule](
    "training.schedule",
    ("hires", "is_ready"),
    {"sync": Sync, "first-k": FirstK, "fedbuff": FedBuff},
)
