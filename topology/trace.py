"""A link's rate over time. Time is in seconds since the network came up."""

import bisect
import functools
import itertools
from typing import Self

from msgspec import Struct


class Trace(Struct, frozen=True, dict=True):
    """`rates[i]` bits per second hold from `times[i]` to `times[i + 1]`, and then it repeats."""

    times: tuple[float, ...]
    rates: tuple[float, ...]

    @property
    def period(self) -> float:
        return self.times[-1]

    @property
    def mean(self) -> float:
        return self._bits[-1] / self.period

    @functools.cached_property
    def peak(self) -> float:
        return max(self.rates)

    @functools.cached_property
    def _bits(self) -> list[float]:
        """What has been carried by each of `times`."""
        spans = zip(self.rates, itertools.pairwise(self.times), strict=True)
        return [0.0, *itertools.accumulate(rate * (end - start) for rate, (start, end) in spans)]

    @functools.cached_property
    def _capped(self) -> dict[float, Self]:
        return {}

    @functools.cached_property
    def _longest(self) -> dict[float, float]:
        return {}

    def under(self, ceiling: float | None) -> Self:
        """Return this trace on a link that is never faster than `ceiling`."""
        if ceiling is None or ceiling >= self.peak:
            return self
        if ceiling not in self._capped:
            rates = tuple(min(rate, ceiling) for rate in self.rates)
            self._capped[ceiling] = type(self)(self.times, rates)
        return self._capped[ceiling]

    def rate_at(self, seconds: float) -> float:
        return self.rates[self._step(seconds % self.period)]

    def bits_by(self, seconds: float) -> float:
        """Return what the link can have carried since time 0."""
        turns, within = divmod(seconds, self.period)
        step = self._step(within)
        begun = self.rates[step] * (within - self.times[step])
        return turns * self._bits[-1] + self._bits[step] + begun

    def finish(self, start: float, bits: float) -> float:
        """Return when `bits` have left, if they begin at `start`."""
        if not bits:
            return start
        total = self.bits_by(start) + bits
        turns, rest = divmod(total, self._bits[-1])
        if not rest:  # it ends with the last bit of a turn, and waits for no zeros after that
            turns, rest = turns - 1, self._bits[-1]
        step = bisect.bisect_left(self._bits, rest) - 1
        within = self.times[step] + (rest - self._bits[step]) / self.rates[step]
        return max(start, turns * self.period + within)

    def longest(self, bits: float) -> float:
        """Return a time within which `bits` leave, whenever they begin."""
        if bits not in self._longest:
            steps = itertools.pairwise(self.times)
            self._longest[bits] = max(self.finish(end, bits) - start for start, end in steps)
        return self._longest[bits]

    def _step(self, within: float) -> int:
        return min(bisect.bisect_right(self.times, within), len(self.rates)) - 1
