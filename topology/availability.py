"""When owners are online. Time is in seconds since the network came up."""

import math
from collections.abc import Iterator

from msgspec import Struct

from flowbid_core import seeds

Interval = tuple[float, float]


class Spells(Struct, frozen=True, tag=True):
    """Online for a `share` of the time, in spells of exponential length with this `mean`."""

    share: float
    mean: float
    seed: int

    def of(self, owner: str) -> Iterator[Interval]:
        draws = seeds.stream(self.seed, "online", owner)
        away = self.mean * (1 - self.share) / self.share
        start = 0.0 if draws.random() < self.share else away * draws.expovariate()
        while True:
            end = start + self.mean * draws.expovariate()
            yield start, end
            start = end + away * draws.expovariate()


class Timetable(Struct, frozen=True, tag=True):
    """Online in these intervals, which are in order and apart."""

    intervals: tuple[Interval, ...]

    def of(self, owner: str) -> Iterator[Interval]:
        yield from self.intervals
        yield math.inf, math.inf


Availability = Spells | Timetable
