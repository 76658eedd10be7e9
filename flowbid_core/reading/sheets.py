"""CSV files as people save them, read into columns of text. Rows are numbered as lines are.

What stands above the header is skipped, and so are blank rows and a first column that only
numbers the rows. The work is done on arrays, a block at a time, as a log has millions of rows.
"""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowbid_core.errors import InputError
from flowbid_core.reading.files import read_text
from flowbid_core.reading.spelling import fold

Cells = NDArray[Any]
Lines = NDArray[np.int64]

_TEXT = np.dtypes.StringDType()
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_MOST_COLUMNS = 1_000
_BLOCK = 500  # rows; with more, the garbage collector would keep scanning them
_TOTAL = re.compile(r"(grand |sub ?)?totals?:?|sum", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|mean):?", re.IGNORECASE)
_SUMMARY_WITHIN = 100
_DECIMAL = r'(?m)(?:^|;)[" ]*-?(?:0{0}\d+|\d+{0}(?:\d\d?|\d{{4,}}))[" \r]*(?:;|$)'
"""A cell whose mark cannot be one between thousands."""
_CONTINENTAL = re.compile(r"-?(\d+|\d{1,3}([. \xa0\u202f]\d{3})+)(,\d+)?([eE][-+]?\d+)?( ?%)?")


@dataclass(frozen=True)
class Form:
    """A kind of sheet. Its header is the first row that has any of the columns `known`."""

    kind: str
    example: str
    known: Collection[str]
    required: Collection[str]
    most_rows: int
    most_mib: int


@dataclass(frozen=True)
class Sheet:
    """`cells` has each column under its name in lower case, and `lines` each row's number."""

    path: Path
    delimiter: str
    lines: Lines
    cells: dict[str, Cells]

    def refuse(self, name: str, wrong: NDArray[np.bool_], expected: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            got = repr(self.cells[name][row][:40]) if self.cells[name][row] else "nothing"
            place = f"{self.path}, row {self.lines[row]}, column {name}"
            raise InputError(f"{place}: expected {expected}, got {got}")


def read_sheet(path: Path, form: Form) -> Sheet:
    text = read_text(path, form.kind, form.most_mib)
    end = len(text.rstrip(_DELIMITERS + " \r\n"))  # a spreadsheet may save a million empty rows
    if max(text.count("\n", 0, end), text.count("\r", 0, end)) > form.most_rows + _HEADER_WITHIN:
        raise InputError(f"{path} is over a {form.kind}'s limit of {form.most_rows:,} rows")
    line, delimiter, header = _find_header(path, text, form)
    names = [name.strip().lower() for name in header]
    _check_header(f"{path}, row {line}", names, form)
    blocks = list(_blocks(path, text, delimiter, line, names))
    lines = np.concatenate([lines for lines, _ in blocks])
    cells = np.concatenate([cells for _, cells in blocks])
    del blocks
    if delimiter == ";" and _has_decimal(text, ",") and not _has_decimal(text, r"\."):
        cells = np.array([*map(_with_decimal_point, cells.flat)], _TEXT).reshape(cells.shape)
    columns = {name: cells[:, column] for column, name in enumerate(names) if name}
    for column in (column for column, name in enumerate(names) if not name):
        is_index = column == 0 and np.strings.isdecimal(cells[:, 0]).all()
        if not is_index and len(filled := np.flatnonzero(cells[:, column] != "")):
            raise _unnamed(path, lines[filled[0]], column, cells[filled[0], column])
    sheet = Sheet(path, delimiter, lines, columns)
    _refuse_summaries(sheet)
    return sheet


def _lines(text: str) -> Iterator[str]:
    """StringIO takes four bytes a character, so it gets a part of the text at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 2**20) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline=None)
        start = end


def _find_header(path: Path, text: str, form: Form) -> tuple[int, str, list[str]]:
    """Return the header's line, the delimiter and the header's cells."""
    top = [*enumerate(itertools.islice(_lines(text), _HEADER_WITHIN), 1)]
    for line, row in top:
        splits = {mark: _split_alone(row, mark) for mark in _DELIMITERS}
        known = {mark: sum(fold(c) in form.known for c in splits[mark]) for mark in splits}
        if any(known.values()):
            mark = max(splits, key=lambda mark: (known[mark], len(splits[mark])))
            return line, mark, splits[mark]
    advice = f"a {form.kind} starts with a header such as {form.example}"
    if not text.strip():
        raise InputError(f"{path} is empty; {advice}")
    raise InputError(f"{path} has no header, but starts with {text.lstrip()[:60]!r}; {advice}")


def _split_alone(row: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _check_header(place: str, names: list[str], form: Form) -> None:
    while not names[-1]:
        names.pop()
    if len(names) > _MOST_COLUMNS:
        raise InputError(f"{place}: the header is over the limit of {_MOST_COLUMNS:,} columns")
    for name in form.required:
        if name not in names:
            raise InputError(f"{place}: the header has no column {name}: {', '.join(names)[:200]}")
    for column, name in enumerate(names):
        if name and name in names[:column]:
            raise InputError(f"{place}, column {column + 1}: {name} is named twice")


def _blocks(
    path: Path, text: str, delimiter: str, header_line: int, names: list[str]
) -> Iterator[tuple[Lines, Cells]]:
    """Yield the rows that are not blank, and the line on which each starts."""
    below = itertools.islice(_lines(text), header_line, None)
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        rows: list[list[str]] = []
        first = header_line + reader.line_num + 1
        try:
            rows.extend(itertools.islice(reader, _BLOCK))
        except csv.Error as error:
            line = _starts(first, rows)[-1]
            raise InputError(f"{path}, row {line}: {error}; is a quote left open?") from None
        lines, is_last = np.arange(first, header_line + reader.line_num + 1), len(rows) < _BLOCK
        if len(lines) != len(rows) or set(map(len, rows)) != {len(names)}:
            numbered = zip(_starts(first, rows), rows, strict=False)
            fitted = {n: _fit(path, n, row, names) for n, row in numbered if "".join(row).strip()}
            lines, rows = np.array([*fitted], int), [*fitted.values()]
        flat = np.array([*map(str.strip, itertools.chain.from_iterable(rows))], _TEXT)
        cells = flat.reshape(len(rows), len(names))
        filled = (cells != "").any(axis=1)
        yield (lines, cells) if filled.all() else (lines[filled], cells[filled])
        if is_last:
            return


def _starts(first: int, rows: list[list[str]]) -> list[int]:
    """Return the line on which each row starts, and then the next. A cell may span lines."""
    return [*itertools.accumulate((1 + "".join(row).count("\n") for row in rows), initial=first)]


def _fit(path: Path, line: int, row: list[str], names: list[str]) -> list[str]:
    if len(row) < len(names):
        missing = next(filter(None, names[len(row) :]))
        place = f"{path}, row {line}, column {missing}"
        raise InputError(f"{place}: the row ends before it, with {row[-1][:40]!r}")
    for column, cell in enumerate(row[len(names) :], len(names)):
        if cell.strip():
            raise _unnamed(path, line, column, cell)
    return row[: len(names)]


def _unnamed(path: Path, line: int, column: int, cell: str) -> InputError:
    place = f"{path}, row {line}, column {column + 1}"
    return InputError(f"{place}: the header has no name for {cell[:40]!r}")


def _has_decimal(text: str, mark: str) -> bool:
    return mark[-1] in text and bool(re.search(_DECIMAL.format(mark), text))


def _with_decimal_point(cell: str) -> str:
    if _CONTINENTAL.fullmatch(cell):
        return "".join(cell.replace(".", "").replace(",", ".").split())
    return cell


def _refuse_summaries(sheet: Sheet) -> None:
    for column in sheet.cells.values():
        for row in range(len(column))[-_SUMMARY_WITHIN:]:
            cell = column[row]
            is_summary = _TOTAL.fullmatch(cell) or (
                _AVERAGE.fullmatch(cell) and _may_be_average(sheet, column, row)
            )
            if is_summary and (column == cell).sum() == 1:
                raise InputError(
                    f"{sheet.path}, row {sheet.lines[row]}: {cell!r} looks like a summary of the "
                    "other rows; remove it, or if it is a name, choose another"
                )


def _may_be_average(sheet: Sheet, names: Cells, row: int) -> bool:
    """`average` is also a name, as between `fast` and `slow`.

    A summary stands below the rows that it is of, and its numbers lie among theirs.
    """
    if not all(_TOTAL.fullmatch(name) or _AVERAGE.fullmatch(name) for name in names[row:]):
        return False
    for column in sheet.cells.values():
        with contextlib.suppress(ValueError):  # a column of text, or an empty cell
            above = column[:row][column[:row] != ""].astype(float)
            if not above.min() <= float(column[row]) <= above.max():
                return False
    return row > 0
