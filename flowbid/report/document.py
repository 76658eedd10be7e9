"""What a report says, as plain data.

A user's text goes only into data, cells and captions, and never into markup or an expression.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Spec = dict[str, Any]
Source = Literal["measured", "predicted", "modelled"]


class Data(Struct, frozen=True):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def records(self) -> list[dict[str, object]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def data(columns: str, rows: Iterable[Sequence[object]]) -> Data:
    return Data(columns.split(), list(rows))


class Chart(Struct, frozen=True, tag=True):
    """`spec` names its data sets, which `data` holds, or `frames` from each round on.

    What it plots is the set `rows`, if one set holds it all. `span` is its width in page thirds.
    """

    name: str
    title: str
    caption: str
    spec: Spec
    data: Mapping[str, Data]
    frames: Mapping[int, Mapping[str, Data]] = {}
    span: int = 1

    @property
    def is_blank(self) -> bool:
        sets = (self.data, *self.frames.values())
        plotted = [own["rows"] for own in sets if "rows" in own]
        return bool(plotted) and not any(own.rows for own in plotted)

    def last_data(self) -> dict[str, Data]:
        return {**self.data, **(self.frames[max(self.frames)] if self.frames else {})}


class Interval(NamedTuple):
    mean: float
    half_width: float


@dataclass(frozen=True)
class Table:
    """`columns` has each heading with the format of its numbers; "" is four significant digits."""

    name: str
    title: str
    caption: str
    columns: Sequence[tuple[str, str]]
    rows: Sequence[Sequence[object]]

    def shortened(self, most: int = 300) -> Table:
        if len(self.rows) <= most:
            return self
        caption = f"{self.caption} These are the first {most} of {len(self.rows):,} rows."
        return replace(self, caption=caption, rows=self.rows[:most])


class Section:
    """A chart with nothing to plot is left out."""

    def __init__(self, title: str, *parts: Chart | Table) -> None:
        self.title = title
        self.parts = [part for part in parts if isinstance(part, Table) or not part.is_blank]


class Fact(Struct, frozen=True):
    value: str
    name: str
    source: str = ""


@dataclass(frozen=True)
class Document:
    """`rounds` are the slider's stops, each with a line that sums it up."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    status: str = ""
    notes: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    rounds: Sequence[tuple[int, str]] = field(default_factory=list)

    def parts(self) -> Iterator[Chart | Table]:
        return (part for section in self.sections for part in section.parts)
