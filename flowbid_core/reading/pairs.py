"""Files of two numbers a row, with or without a header. Rows are numbered as lines are."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flowbid_core.errors import InputError
from flowbid_core.reading import spelling
from flowbid_core.reading.files import read_text

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|^\s*(?:%|//)")  # but not a spreadsheet's #DIV/0!
_MARKS = ";\t|"
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_HEADER_WITHIN = 30
_LONGEST_ROW = 10_000


class Row(NamedTuple):
    line: int
    first: float
    second: float


@dataclass(frozen=True)
class PairForm:
    """A header that matches `other_units` is refused, since its numbers would be misread."""

    kind: str
    expected: str
    other_units: re.Pattern[str]
    most_rows: int
    most_mib: int


def read_pairs(path: Path, form: PairForm) -> list[Row]:
    rows: list[Row] = []
    header_line, header = 0, ""
    for line, text, comment in _lines(read_text(path, form.kind, form.most_mib)):
        if not text:
            if not rows and len(_cells(comment)) == 2:  # a header, as numpy saves it
                header_line, header = line, comment
            continue
        cells = _cells(text)
        numbers = [_number(cell) for cell in cells]
        if not rows and line <= _HEADER_WITHIN and _is_heading(text, numbers):
            header_line, header = line, text
            continue
        if not rows and (unit := form.other_units.search(header)):
            place = f"{path}, row {header_line}"
            raise InputError(f"{place}: the header says {unit[0]}, but a row is {form.expected}")
        if len(cells) == 3 and header.lstrip('"')[:1] in tuple(f",{_MARKS}"):
            del cells[0], numbers[0]  # a column without a name, which only numbers the rows
        match numbers:
            case [float(first), float(second)]:
                rows.append(Row(line, first, second))
            case _:
                got = repr(text.strip()[:60])
                if any(map(_THOUSANDS.fullmatch, cells)):
                    got += "; write a number as 1500 or 1.5, with no comma"
                raise InputError(f"{path}, row {line}: expected {form.expected}, got {got}")
        if len(rows) > form.most_rows:
            raise InputError(f"{path} is over a {form.kind}'s limit of {form.most_rows:,} rows")
    if not rows:
        raise InputError(f"{path} has no rows of numbers; a row is {form.expected}")
    return rows


def _lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, its cells as text if it has any, and its comment."""
    for number, line in enumerate(io.StringIO(unicodedata.normalize("NFKC", text), None), 1):
        cells, *comment = _COMMENT.split(line, maxsplit=1)
        cells = cells.rstrip(f"{_MARKS}, \n")
        yield number, cells if cells.strip(f'{_MARKS}," ') else "", "".join(comment).strip()


def _cells(line: str) -> list[str]:
    """A comma parts the cells only if nothing else does, since it may be a decimal mark."""
    mark = next((mark for mark in _MARKS if mark in line), None)
    if not mark and re.search(r'",|,"|, | ,|^\S*$', line.strip()):
        cells = next(csv.reader([line[:_LONGEST_ROW]], skipinitialspace=True))
    else:
        cells = re.split("\t+", line.strip()) if mark == "\t" else line.split(mark)
    return [cell.strip().strip('"').strip() for cell in cells]


def _number(cell: str) -> float | None:
    number = None if _THOUSANDS.fullmatch(cell) else spelling.number(cell.replace(",", "."))
    return float(number) if number is not None and math.isfinite(number) else None


def _is_heading(text: str, numbers: list[float | None]) -> bool:
    """A title may hold a number, but a row of two cells that has one is a damaged row."""
    splits = numbers, [_number(cell.strip()) for cell in text.split(",")]
    return numbers[0] is None and not any(len(s) == 2 and s[1] is not None for s in splits)
