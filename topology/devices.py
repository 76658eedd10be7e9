"""What a population says of each owner's link, and the files that it names."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from pydantic import AllowInfNan, BeforeValidator, PlainSerializer

from flowbid_core import seeds
from flowbid_core.errors import InputError
from flowbid_core.reading import spelling
from flowbid_core.reading.files import files_at
from flowbid_core.reading.pairs import PairForm, read_pairs
from flowbid_core.units import format_bandwidth, parse_bandwidth
from topology.availability import Availability, Spells, Timetable
from topology.link_settings import Layer
from topology.network import Host
from topology.trace import Trace

SPELL = 300.0
"""The mean seconds that an owner stays online, unless it has a `spell`."""

_NUMBER = re.compile(r"[-+.,\d\s]*\d[.\s]*([eE][-+]?\d+)?%?")
_LATEST = 10**9  # so that a date is not taken for seconds into the run
_MBIT = 1e6
_FASTEST = 1e11
_TRACE = PairForm(
    kind="trace",
    expected="seconds and Mbit/s, such as `0.5 12.3`",
    other_units=re.compile(
        r"(?<![a-zA-Z])(?:(?i:ms|msec|milli\w+|min|minutes|hours"
        r"|[kg]?(?:bps|bits?|b/s)|[kmg]?bytes?)|MBps|MB)(?![a-zA-Z])"
        r"|(?i:mbit|mbps|rate|bandwidth|throughput).{0,20}[,;\t]\W?(?i:sec|time)\w*"  # swapped
    ),
    most_rows=200_000,
    most_mib=16,
)
_TIMETABLE = dataclasses.replace(
    _TRACE, kind="timetable", expected="a start and an end in seconds, such as `0 120`"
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


def names_file(key: object, text: str) -> bool:
    """Whether a group's key has a path as its value, since `online` may also have a number."""
    return key == "trace" or (key == "online" and not _NUMBER.fullmatch(text))


def parse_online(value: object) -> object:
    if isinstance(value, str | Path) and names_file("online", str(value)):
        return value
    text = str(value).strip()
    number = spelling.number(text.removesuffix("%").rstrip())
    share = (number or 0) / (100 if text.endswith("%") else 1)
    if not 0.001 <= share <= 1:
        raise ValueError(f"expected a share of time from 0.1% to 100%, or a file, got {value}")
    return share


Online = Annotated[float | Path, BeforeValidator(parse_online)]


@dataclass(frozen=True)
class Device:
    """What is None is left to the scenario's `network`."""

    bandwidth: float | None = None
    delay: float | None = None
    trace: Path | None = None
    online: float | Path | None = None
    spell: float | None = None

    def layer(self, trace: Trace | None) -> Layer:
        """Return what it states for both directions of its link."""
        layer: Layer = {} if self.delay is None else {"delay": self.delay}
        if trace or self.bandwidth:
            most = min(trace.peak if trace else math.inf, self.bandwidth or math.inf)
            layer["bandwidth"] = most if most < math.inf else None
        return layer


class Drawn[T]:
    """What each owner has drawn. It has the `places` of their values, and equal ones share one."""

    def __init__(self, seed: int, purpose: str, read: Callable[[Path], T]) -> None:
        self.places: dict[str, int] = {}
        self.values: list[T] = []
        self._seed = seed
        self._purpose = purpose
        self._read = read
        self._known: dict[T, int] = {}
        self._choices: dict[Path, list[T]] = {}
        self._chosen: dict[tuple[Path, int], int] = {}  # since a long trace is slow to hash

    def give(self, owner: str, value: T) -> None:
        self.places[owner] = self._known.setdefault(value, len(self.values))
        if len(self._known) > len(self.values):
            self.values.append(value)

    def draw(self, owner: str, path: Path) -> T:
        """Give an owner what a file holds, or one of a folder's files."""
        if path not in self._choices:
            self._choices[path] = [*map(self._read, files_at(path))]
        choices = self._choices[path]
        if not choices:
            raise InputError(f"the folder {path} has no files")
        turn = seeds.stream(self._seed, self._purpose, owner).randrange(len(choices))
        if (path, turn) not in self._chosen:
            self.give(owner, choices[turn])
            self._chosen[path, turn] = self.places[owner]
        self.places[owner] = self._chosen[path, turn]
        return choices[turn]


class Devices:
    """`layers` has the conditions that the owners state for their links."""

    def __init__(self, devices: Mapping[str, Device], seed: int) -> None:
        self.layers: dict[str, Layer] = {}
        self.traces = Drawn(seed, "trace", read_trace)
        self.online = Drawn[Availability](seed, "timetable", read_timetable)
        for owner, device in devices.items():
            trace = self.traces.draw(owner, device.trace) if device.trace else None
            self.layers[owner] = device.layer(trace)
            if isinstance(device.online, Path):
                self.online.draw(owner, device.online)
            elif device.online and device.online < 1:
                self.online.give(owner, Spells(device.online, device.spell or SPELL, seed))

    def host(self, owner: str, plain: Host) -> Host:
        return replace(
            plain,
            own_link=self.layers.get(owner, {}).get("bandwidth") is not None,
            trace=self.traces.places.get(owner),
            online=self.online.places.get(owner),
        )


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
    if rows[-1].first - rows[0].first > _LATEST:
        raise InputError(f"{path}, row {rows[-1].line}: a trace may last {_LATEST:,} seconds")
    # To the microsecond, so that the time at which a recording began changes nothing.
    times = [round(row.first - rows[0].first, 6) for row in rows]
    times.append(round(2 * times[-1] - times[-2], 6) if len(rows) > 1 else 1.0)
    trace = Trace(tuple(times), tuple(row.second * _MBIT for row in rows))
    if not trace.period or trace.mean < 1:
        raise InputError(f"{path}: the rate is zero throughout, so no model would ever arrive")
    return trace


def read_timetable(path: Path) -> Timetable:
    """Intervals may come in any order, and those that touch are one."""
    intervals: list[tuple[float, float]] = []
    for line, start, end in sorted(read_pairs(path, _TIMETABLE), key=lambda row: row.first):
        if not 0 <= start < end <= _LATEST:
            raise InputError(
                f"{path}, row {line}: expected a start and a later end, from 0 to {_LATEST:,} "
                f"seconds into the run, got {start:.15g} and {end:.15g}"
            )
        if intervals and start <= intervals[-1][1]:
            intervals[-1] = intervals[-1][0], max(end, intervals[-1][1])
        else:
            intervals.append((start, end))
    return Timetable(tuple(intervals))
