"""What a population says of each owner's link, and the files that it names."""

import functools
import itertools
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AllowInfNan, BeforeValidator, PlainSerializer

from flowbid_core import seeds
from flowbid_core.errors import InputError
from flowbid_core.reading.files import files_in
from flowbid_core.reading.pairs import PairForm, read_pairs
from flowbid_core.units import format_bandwidth, parse_bandwidth
from topology.link_settings import Layer
from topology.trace import Trace

_MBIT = 1e6
_FASTEST = 1e11
_TRACE = PairForm(
    kind="trace",
    expected="seconds and Mbit/s, such as `0.5 12.3`",
    other_units=re.compile(
        r"(?<![a-zA-Z])(?:(?i:ms|msec|milli\w+|min|minutes|hours"
        r"|[kg]?(?:bps|bits?|b/s)|[kmg]?bytes?)|MBps|MB)(?![a-zA-Z])"
    ),
    most_rows=200_000,
    most_mib=16,
)


def parse_own_bandwidth(text: object) -> float:
    return parse_bandwidth(text) or math.inf


OwnBandwidth = Annotated[
    float,
    AllowInfNan(),
    BeforeValidator(parse_own_bandwidth),
    PlainSerializer(lambda rate: format_bandwidth(rate if rate < math.inf else None)),
]
"""`unlimited` is infinite here, since None is a key left out."""


@dataclass(frozen=True)
class Device:
    """What is None is left to the scenario's `network`."""

    bandwidth: float | None = None
    delay: float | None = None
    trace: Path | None = None

    def layer(self, trace: Trace | None) -> Layer:
        """Return what it states for both directions of its link."""
        layer: Layer = {} if self.delay is None else {"delay": self.delay}
        if trace or self.bandwidth:
            most = min(trace.peak if trace else math.inf, self.bandwidth or math.inf)
            layer["bandwidth"] = most if most < math.inf else None
        return layer


def draw_traces(devices: Mapping[str, Device], seed: int) -> dict[str, Trace]:
    """Return each owner's trace. Equal ones are one object."""
    distinct: dict[Trace, Trace] = {}

    @functools.cache
    def choices(path: Path) -> list[Trace]:
        files = files_in(path) if os.path.isdir(path) else [path]
        if not files:
            raise InputError(f"the folder {path} has no traces")
        return [distinct.setdefault(trace, trace) for trace in map(read_trace, files)]

    return {
        owner: seeds.stream(seed, "trace", owner).choice(choices(device.trace))
        for owner, device in devices.items()
        if device.trace
    }


def read_trace(path: Path) -> Trace:
    """The first row is at time 0, and the last one lasts as long as the one before it."""
    rows = read_pairs(path, _TRACE)
    for row in rows:
        if not 0 <= row.second * _MBIT <= _FASTEST:
            problem = f"{row.second:g} Mbit/s is outside 0 to {_FASTEST / _MBIT:,.0f}"
            raise InputError(f"{path}, row {row.line}: {problem}")
    for before, row in itertools.pairwise(rows):
        if row.first <= before.first:
            raise InputError(
                f"{path}, row {row.line}: the time {row.first:.15g} is not after "
                f"{before.first:.15g} of row {before.line}"
            )
    # To the microsecond, so that the time at which a recording began changes nothing.
    times = [round(row.first - rows[0].first, 6) for row in rows]
    times.append(round(2 * times[-1] - times[-2], 6) if len(rows) > 1 else 1.0)
    trace = Trace(tuple(times), tuple(row.second * _MBIT for row in rows))
    if not trace.period or not trace.mean:
        raise InputError(f"{path}: the rate is zero throughout, so no model would ever arrive")
    return trace
