"""Tables of data with any columns: CSV and TSV as people save them, Parquet, or rows in memory.

`sheets` reads small files whose columns are known. This takes the same forms, at pyarrow's speed.
"""

import collections
import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from flowbid_core.errors import InputError
from flowbid_core.reading.cells import Array, Table, are_blank
from flowbid_core.reading.files import as_utf8, read_bytes, unzipped
from flowbid_core.reading.sheets import DELIMITERS, HEADER_WITHIN
from flowbid_core.reading.spelling import fold

MOST_MIB = 1024
MOST_ROWS = 10_000_000
MOST_COLUMNS = 50_000
MOST_CELLS = 500_000_000

_BLOCK = 2**24  # bytes, in which a row must fit
_INDEX = re.compile(r"|Unnamed: 0|__index_level_0__")
_SUMMARY = re.compile(r"((grand |sub ?)?totals?|sum|average|mean):?", re.IGNORECASE)
_SUMMARY_WITHIN = 3
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class _Header(NamedTuple):
    row: int
    delimiter: str
    names: list[str]
    end: int  # in bytes
    width: int  # of the rows below, which may have more or fewer empty cells at their end


def read_table(path: Path, known: Collection[str]) -> Table:
    """The header is the row that has most of the columns `known`."""
    content = unzipped(read_bytes(path, "table", MOST_MIB), path, "table", MOST_MIB)
    if content.startswith(_WORKBOOKS):
        raise InputError(f"{path} is a workbook or a zip file; save the table as CSV UTF-8")
    try:
        if content.startswith(b"PAR1"):
            table = _read_parquet(path, content)
        else:
            table = _read_csv(path, as_utf8(content, path), {fold(name) for name in known})
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not len(table.rows):
        raise InputError(f"{path} has no rows below its header")
    return table


def as_table(rows: Any, names: Sequence[str]) -> Table:
    """Take a DataFrame, dicts, columns, a file, or bare rows that have just the columns `names`."""
    import pandas as pd

    if isinstance(rows, str | Path):
        return read_table(Path(rows), names)
    is_one = isinstance(rows, pd.Series) or (
        isinstance(rows, dict) and not any(map(np.ndim, rows.values()))
    )
    frame = (
        rows.to_pandas() if hasattr(rows, "to_pandas") else pd.DataFrame([rows] if is_one else rows)
    )
    if isinstance(frame.columns, pd.RangeIndex) and len(frame.columns) == len(names):
        frame = frame.set_axis(list(names), axis=1)
    columns = [
        pa.array(column if column.dtype.kind in "iuf" else column.astype("str"))
        for _, column in frame.items()
    ]
    return _table("the input", map(str, frame.columns), columns, np.arange(len(frame)) + 1)


def _read_parquet(path: Path, content: bytes) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(content), pre_buffer=False)
    _require_small(path, file.metadata.num_rows, file.metadata.num_columns)
    read = file.read(use_threads=False)
    return _table(str(path), read.column_names, read.columns, np.arange(read.num_rows) + 1)


def _read_csv(path: Path, content: bytes, known: set[str]) -> Table:
    header = _find_header(path, content, known)
    mark = header.delimiter.encode()
    body = content[header.end :]
    if mark + b" " in content[: header.end]:  # pyarrow sees a quote only at a cell's very start
        body = body.replace(mark + b' "', mark + b'"')
    end = len(body.rstrip(mark + b" \r\n"))  # a spreadsheet may save a million empty rows
    lines = 1 + max(body.count(b"\n", 0, end), body.count(b"\r", 0, end))
    _require_small(path, lines, header.width)
    columns, rows = _parse(path, body or b"\n", header)
    if len(rows) < lines and b'"' in body:
        _require_closed_quotes(path, body, header)
    names = [*header.names, *[""] * (header.width - len(header.names))]
    table = _table(str(path), names, columns, rows, header.delimiter == ";")
    table = table.take(~are_blank(table.columns.values(), len(rows)))
    _refuse_summaries(table)
    return table


def _find_header(path: Path, content: bytes, known: set[str]) -> _Header:
    text = io.TextIOWrapper(io.BytesIO(content[:_BLOCK]), "utf-8", "ignore", newline="")
    lines = list(itertools.islice(text, 2 * HEADER_WITHIN))
    ends = [0, *itertools.accumulate(len(line.encode()) for line in lines)]
    found = []
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows: list[tuple[list[str], int]] = []
        with contextlib.suppress(csv.Error):  # with the wrong delimiter, a cell may be too long
            rows.extend((cells, ends[reader.line_num]) for cells in reader)
        for row, (cells, end) in enumerate(rows[:HEADER_WITHIN], 1):
            names = [" ".join(cell.split()) for cell in cells]
            while names and not names[-1]:
                names.pop()
            below = next((own for own, _ in rows[row:] if "".join(own).strip()), cells)
            found.append(_Header(row, delimiter, names, end, max(len(names), len(below))))

    def merit(header: _Header) -> tuple[int, int]:
        words = [name for name in header.names if any(map(str.isalpha, name))]
        return len(known & set(map(fold, header.names))), len(words)

    if not any(header.names for header in found):
        raise InputError(f"{path} is empty")
    return max(found, key=merit)


def _parse(path: Path, body: bytes, header: _Header) -> tuple[list[Array], Any]:
    """Return the columns as text, and their rows' numbers."""
    blank, uneven = [], []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(f'{header.delimiter} \t"'):
            uneven.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    names = list(map(str, range(header.width)))
    try:
        read = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        _require_closed_quotes(path, body, header)
        if not uneven:
            raise
        row = uneven[0]
        raise InputError(
            f"{path}, row {header.row + row.number}: expected {header.width} cells, got "
            f"{row.actual_columns}: {row.text[:60]!r}"
        ) from None
    rows = np.delete(np.arange(read.num_rows + len(blank)), blank)
    return read.columns, rows + header.row + 1


def _require_closed_quotes(path: Path, body: bytes, header: _Header) -> None:
    """pyarrow takes all the rows after an open quote for one cell."""
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    row = header.row + 1
    try:
        for _ in csv.reader(lines, delimiter=header.delimiter, strict=True):
            row += 1
    except csv.Error as error:
        raise InputError(f"{path}, row {row}: {error}; is a quote left open?") from None


def _require_small(path: Path, rows: int, columns: int) -> None:
    sizes = (rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")
    for size, most, what in *sizes, (rows * columns, MOST_CELLS, "cells"):
        if size > most:
            raise InputError(f"{path} is over a table's limit of {most:,} {what}")


def _table(
    source: str, names: Iterable[str], columns: list[Array], rows: Any, semicolons: bool = False
) -> Table:
    """Leave out an index as pandas and R write it, and blank columns that have no name."""
    names = [name.strip() for name in names]
    for name, count in collections.Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{source}: two columns are called {name!r}")
    named = {}
    for place, (name, column) in enumerate(zip(names, map(_simple, columns), strict=True)):
        if not _INDEX.fullmatch(name):
            named[name] = column
        elif place and not name and not (blank := are_blank([column], len(rows))).all():
            at = f"{source}, row {rows[blank.argmin()]}, column {place + 1}"
            raise InputError(f"{at}: the header has no name for {column[blank.argmin()].as_py()!r}")
    return Table(source, named, rows, semicolons)


def _simple(column: Array) -> Array:
    """Keep integers and doubles. Anything else becomes the text that a CSV file would have."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_integer(column.type) or pa.types.is_float64(column.type):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists or pictures, which the user may be about to drop
        return pa.repeat(f"<{column.type}>", len(column))


def _refuse_summaries(table: Table) -> None:
    for name, column in table.columns.items():
        for cell in column[-_SUMMARY_WITHIN:].to_pylist():
            if _SUMMARY.fullmatch(str(cell).strip()):
                same = np.asarray(column.to_pylist()) == cell
                if same.sum() == 1:
                    table.refuse(name, same, "data", "; remove a summary of the other rows")
