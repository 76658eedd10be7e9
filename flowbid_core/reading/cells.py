"""A table's cells as numbers or as text. A column is worked on whole, as it may have millions."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowbid_core.errors import InputError, suggest
from flowbid_core.reading.spelling import fold

Array = Any  # pyarrow has no types
Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]

_LARGEST = 1e30
_SAMPLED = 5000  # rows, in which the decimal mark is looked for
_MISSING = r"(?i)^(|n/?a|#n/a|nan|null|none|nat|<na>|[?.\-–—]|--)$"  # noqa: RUF001
_TRUE, _FALSE = "(?i)^(true|yes)$", "(?i)^(false|no)$"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?$"
_DECIMAL = (
    r"^[-+]?((0?|\d{{4,}}|[\d{1} ]+[{1} ]\d{{3}}){0}\d+|\d+{0}(\d\d?|\d{{4,}}))"
    r"([eE][-+]?\d+| ?%)?$"
)
"""A number whose mark cannot be one between thousands."""
_GROUPED = r"^[-+]?([1-9]\d{{0,2}}([{1} ']\d{{3}})+|\d*)({0}\d*)?([eE][-+]?\d+)?$"
_NEAR_NUMBER = r"^[-+(<>=~'\p{Sc} ]*\d[\d.,' ]*[-+)%\p{Sc} ]*$|^\d+[-/. ]\w+[-/. ]\d+\b|^\d+:\d\d"
"""Such as `$12`, `(3.5)`, `31/01/2024` or `12:30`."""
_WITH_UNIT = r"^(\p{Lu}{3} )?[-+]?\d[\d.,]* ?[\p{L}°/²³]{0,8}$"
_FEW = 10  # up to this many values such as `4G` or `10 mg` are categories


@dataclass(frozen=True)
class Table:
    """Columns of text or numbers, and the number that each row has in its source."""

    source: str
    columns: Mapping[str, Array]
    rows: NDArray[np.int64]
    semicolons: bool = False
    _known: dict[str, tuple[Numbers, Flags, bool]] = field(default_factory=dict, init=False)

    def find(self, name: str) -> str:
        """Return a column's name as this table spells it."""
        if name in self.columns:
            return name
        alike = self._by_folded.get(fold(name), [])
        if len(alike) != 1:
            hint = suggest(name, self.columns)
            raise InputError(f"{self.source} has no column {name!r}; {hint}")
        return alike[0]

    def take(self, kept: Flags) -> Table:
        if kept.all():
            return self
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        return Table(self.source, columns, self.rows[kept], self.semicolons)

    def refuse(self, name: str, wrong: Flags, expected: str, advice: str = "") -> NoReturn:
        row = int(wrong.argmax())
        cell = self.columns[name][row].as_py()
        got = "nothing" if cell is None else repr(str(cell)[:40])
        place = f"{self.source}, row {self.rows[row]}, column {name}"
        raise InputError(f"{place}: expected {expected}, got {got}{advice}")

    def texts(self, name: str) -> tuple[list[str], NDArray[np.int64]]:
        """Return the different cells, and each row's place among them."""
        distinct, codes = _distinct(self.columns[name])
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            distinct = pa.array([unicodedata.normalize("NFC", x) for x in distinct.to_pylist()])
        # A column of codes has decimals if it passed through a program that had to hold NaN.
        whole = pc.replace_substring_regex(distinct, r"^(-?\d+)[.,]00?$", r"\1")
        distinct, again = _distinct(whole)
        return distinct.to_pylist(), again[codes]

    def numbers(self, name: str) -> Numbers:
        """Return numbers, truth values or dates, with NaN for those that are missing."""
        return self._checked(name, *self._read(name)[:2], "")

    def numbers_unless_text(self, name: str, advice: str) -> Numbers | None:
        """Return None for a column of text. `advice` is for one of numbers with some text."""
        numbers, wrong, is_text = self._read(name)
        return None if is_text else self._checked(name, numbers, wrong, advice)

    def has_truths(self, name: str) -> bool:
        return bool(_match(_distinct(self.columns[name][:1])[0], f"{_TRUE}|{_FALSE}").any())

    def _checked(self, name: str, numbers: Numbers, wrong: Flags, advice: str) -> Numbers:
        if wrong.any():
            self.refuse(
                name, wrong, "a number such as 1234.5, or a date such as 2024-01-31", advice
            )
        if (huge := np.abs(numbers) > _LARGEST).any():
            self.refuse(name, huge, f"a number up to {_LARGEST:g}")
        return numbers

    def _read(self, name: str) -> tuple[Numbers, Flags, bool]:
        """Return the numbers, the cells that are none, and whether the column is one of text."""
        if name not in self._known:
            numbers = self._plain(self.columns[name])
            if numbers is not None:
                self._known[name] = numbers, np.zeros(1, np.bool_), False
            else:
                distinct, codes = _distinct(self.columns[name])
                cells = _normal(distinct)
                filled = ~_match(cells, _MISSING)
                numbers = self._parse(cells, filled)
                wrong = filled & np.isnan(numbers)
                is_text = bool(wrong.any()) and _is_text(cells, codes, filled, wrong)
                self._known[name] = numbers[codes], wrong[codes], is_text
        return self._known[name]

    def _plain(self, column: Array) -> Numbers | None:
        """Return the numbers of a column that needs no more than a cast."""
        may_group_by_points = self._marks == ",." or (self.semicolons and not self._marks)
        if pa.types.is_string(column.type) and may_group_by_points:
            return None
        try:
            return _floats(column)
        except pa.ArrowInvalid:
            return None

    def _parse(self, cells: Array, filled: Flags) -> Numbers:
        """Return NaN for what cannot be read. Most cells decide between dates and numbers."""
        true, false = _match(cells, _TRUE), _match(cells, _FALSE)
        if (true | false)[filled].all():
            return np.where(filled, true, np.nan)
        is_date = _match(cells, _DATE)
        if 2 * is_date.sum() > filled.sum():
            return _days(pc.if_else(is_date, cells, None))
        cells = pc.replace_substring_regex(cells, r"(\d) ?%$", r"\1e-2")
        if self._marks:
            readable = _match(cells, _GROUPED.format(*map(re.escape, self._marks)))
            cells = pc.replace_substring_regex(cells, f"[{self._marks[1]} ']", "")
            cells = pc.replace_substring(cells, ",", ".")
        else:
            readable = ~(_match(cells, r"^[-+]?[1-9]\d?\d?\.\d{3}$") & self.semicolons)
        return _floats(pc.if_else(readable & _match(cells, _PLAIN), cells, None))

    @cached_property
    def _marks(self) -> str:
        """The decimal mark and then that between thousands, if the table leaves no doubt."""
        heads = [x[:_SAMPLED] for x in self.columns.values() if pa.types.is_string(x.type)]
        cells = _normal(pc.utf8_trim_whitespace(pa.concat_arrays([pa.array([""]), *heads])))
        found = [
            x for x in (".,", ",.") if _match(cells, _DECIMAL.format(*map(re.escape, x))).any()
        ]
        return found[0] if len(found) == 1 else ""

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(fold(name), []).append(name)
        return names


def are_blank(columns: Iterable[Array], rows: int) -> Flags:
    """Return which rows have nothing in any of these columns."""
    blank = np.ones(rows, np.bool_)
    for column in columns:
        if not blank.any():
            break
        distinct, codes = _distinct(column.filter(blank))
        blank[blank] = _match(distinct, "^$")[codes]
    return blank


def _distinct(column: Array) -> tuple[Array, NDArray[np.int64]]:
    coded = pc.fill_null(column.cast(pa.string()), "").dictionary_encode()
    return pc.utf8_trim_whitespace(coded.dictionary), np.asarray(coded.indices, np.int64)


def _normal(cells: Array) -> Array:
    cells = pc.fill_null(cells, "")
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return cells
    return pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")


def _match(cells: Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(cells, pattern), np.bool_)


def _floats(cells: Array) -> Numbers:
    return np.asarray(cells.cast(pa.float64(), safe=False), np.float64)


def _days(cells: Array) -> Numbers:
    """Count days as spreadsheets do, so that a date means the same in either form."""
    import pandas as pd

    times = pd.to_datetime(cells.to_pandas(), format="ISO8601", utc=True, errors="coerce")
    days = (times - pd.Timestamp("1899-12-30", tz="UTC")) / pd.Timedelta(days=1)
    return np.asarray(days, np.float64)


def _is_text(cells: Array, codes: NDArray[np.int64], filled: Flags, wrong: Flags) -> bool:
    """Whether under half look like numbers, both of the rows and of the different cells."""
    numeric = ~wrong | _match(cells, _NEAR_NUMBER)
    if filled.sum() > _FEW:
        numeric |= _match(cells, _WITH_UNIT)
    return bool(numeric[filled].mean() < 0.5 and numeric[codes][filled[codes]].mean() < 0.5)
