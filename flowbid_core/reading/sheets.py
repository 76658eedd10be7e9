"""CSV files as people save them, read into columns of text. Rows are numbered as lines are.

What stands above the header is skipped, and so are blank rows and a first column that only
numbers the rows. pandas is not used: it pads a row that was cut short, and takes the first cell
of rows that are too long for an index, both in silence.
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
DELIMITERS = ",;\t|"
HEADER_WITHIN = 30
_MOST_COLUMNS = 1_000
_BLOCK = 500  # rows that are held as Python strings at a time, since a log has millions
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


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]


def read_sheet(path: Path, form: Form) -> Sheet:
    text = read_text(path, form.kind, form.most_mib)
    end = len(text.rstrip(DELIMITERS + " \r\n"))  # a spreadsheet may save a million empty rows
    if max(text.count("\n", 0, end), text.count("\r", 0, end)) > form.most_rows + HEADER_WITHIN:
        raise InputError(f"{path} is over a {form.kind}'s limit of {form.most_rows:,} rows")
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO takes 4 bytes a letter
    header = _find_header(lines, form)
    if header is None:
        problem = f"has no header, but starts with {text.lstrip()[:60]!r}"
        advice = f"a {form.kind} starts with a header such as {form.example}"
        raise InputError(f"{path} {problem if text.strip() else 'is empty'}; {advice}")
    _check_header(path, header, form)
    numbers, cells = _as_arrays(_rows(path, lines, header), len(header.names))
    if header.delimiter == ";" and _has_decimal(text, ",") and not _has_decimal(text, r"\."):
        cells = np.array([*map(_with_decimal_point, cells.flat)], _TEXT).reshape(cells.shape)
    columns = {}
    for column, name in enumerate(header.names):
        if name:
            columns[name] = cells[:, column]
            continue
        filled = np.flatnonzero(cells[:, column] != "")
        is_index = column == 0 and np.strings.isdecimal(cells[:, 0]).all()
        if len(filled) and not is_index:
            raise _unnamed(path, numbers[filled[0]], column, cells[filled[0], column])
    sheet = Sheet(path, header.delimiter, numbers, columns)
    _refuse_summaries(sheet)
    return sheet


def _find_header(lines: Iterator[str], form: Form) -> _Header | None:
    """Read up to the header. Its delimiter is the one that finds most of the known columns."""
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN), 1):
        splits = {mark: _split_alone(line, mark) for mark in DELIMITERS}
        known = {mark: sum(fold(c) in form.known for c in splits[mark]) for mark in splits}
        if any(known.values()):
            delimiter = max(splits, key=lambda mark: (known[mark], len(splits[mark])))
            names = [name.strip().lower() for name in splits[delimiter]]
            while not names[-1]:
                names.pop()
            return _Header(number, delimiter, names)
    return None


def _split_alone(row: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _check_header(path: Path, header: _Header, form: Form) -> None:
    place = f"{path}, row {header.line}"
    names = header.names
    if len(names) > _MOST_COLUMNS:
        raise InputError(f"{place}: the header is over the limit of {_MOST_COLUMNS:,} columns")
    for name in form.required:
        if name not in names:
            raise InputError(f"{place}: the header has no column {name}: {', '.join(names)[:200]}")
    for column, name in enumerate(names):
        if name and name in names[:column]:
            raise InputError(f"{place}, column {column + 1}: {name} is named twice")


def _rows(path: Path, lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, after the line on which it starts."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                fits = len(cells) == len(header.names)
                yield line, cells if fits else _fit(path, line, cells, header.names)
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: {error}; is a quote left open?") from None


def _as_arrays(rows: Iterator[tuple[int, list[str]]], width: int) -> tuple[Lines, Cells]:
    lines = [np.empty(0, np.int64)]
    cells: list[Cells] = [np.empty((0, width), _TEXT)]
    for block in itertools.batched(rows, _BLOCK, strict=False):
        lines.append(np.array([line for line, _ in block]))
        cells.append(np.array([row for _, row in block], _TEXT))
    return np.concatenate(lines), np.concatenate(cells)


def _fit(path: Path, line: int, row: list[str], names: list[str]) -> list[str]:
    if len(row) < len(names):
        missing = next(filter(None, names[len(row) :]))
        place = f"{path}, row {line}, column {missing}"
        raise InputError(f"{place}: the row ends before it, with {row[-1][:40]!r}")
    for column, cell in enumerate(row[len(names) :], len(names)):
        if cell:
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
