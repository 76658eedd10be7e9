"""A table as text: for the eye, for a spreadsheet and for LaTeX."""

import re
from collections.abc import Iterable, Sequence

from flowbid.report.document import Interval, Table
from flowbid.results.metrics import four_digits
from flowbid.storage import folder

_LATEX = {
    **{special: f"\\{special}" for special in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


def shown(table: Table) -> list[list[str]]:
    styles = [style for _, style in table.columns]
    return [[_text(*pair) for pair in zip(row, styles, strict=True)] for row in table.rows]


def numeric(table: Table) -> list[bool]:
    """Say of each column whether it holds no words, and so aligns right."""
    return [
        not any(isinstance(row[column], str) for row in table.rows)
        for column in range(len(table.columns))
    ]


def to_csv(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Write numbers in full. An interval's reach gets a column of its own."""
    columns: list[list[object]] = []
    for heading, *cells in zip(headings, *rows, strict=True):
        columns.append([heading, *(c.mean if isinstance(c, Interval) else c for c in cells)])
        half_widths = [cell.half_width if isinstance(cell, Interval) else None for cell in cells]
        if any(half_width is not None for half_width in half_widths):
            columns.append([f"{heading} ±", *half_widths])
    # Without the mark, Excel misreads UTF-8.
    return "\N{BYTE ORDER MARK}" + folder.to_csv(zip(*columns, strict=True))


def to_latex(table: Table) -> str:
    """Return a `tabular` for the booktabs package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    alignment = "".join("r" if right else "l" for right in numeric(table))
    lines = (
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(heading for heading, _ in table.columns),
        r"\midrule",
        *map(line, shown(table)),
        r"\bottomrule",
        r"\end{tabular}",
    )
    return "\n".join(lines) + "\n"


def _text(cell: object, style: str) -> str:
    if isinstance(cell, Interval):
        style = style or four_digits(cell.mean)
        return f"{_text(cell.mean, style)} ± {_text(cell.half_width, style)}"
    if isinstance(cell, int | float):
        style = style or ("," if isinstance(cell, int) else four_digits(cell))
        return format(cell, style).replace("-", "\N{MINUS SIGN}")
    return "\N{EN DASH}" if cell is None else str(cell)


def _escaped(text: str) -> str:
    words = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(str.maketrans(_LATEX))
    return re.sub("-(?=-)", "-{}", words)  # or two hyphens would become a dash
