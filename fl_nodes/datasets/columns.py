"""How a table's columns become a model's inputs. The launcher imports this, but not pyarrow."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from flowbid_core.errors import InputError
from flowbid_core.reading.spelling import fold, natural

if TYPE_CHECKING:
    from flowbid_core.reading.cells import Table

OR_TEXT = "; correct it, or name the column in data.dataset.categories or data.dataset.drop"
_MOST_CATEGORIES = 100
_MOST_NUMBERS = 500_000_000
_RAREST = 10_000  # a category is in at least one of this many rows


class Column(Struct, frozen=True, omit_defaults=True):
    """One standardised input, or with `categories` an input of 0 or 1 for each of them.

    An empty cell gives zeros, and so does a category that is not listed.
    """

    name: str
    mean: float = 0.0
    deviation: float = 1.0
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def fill(self, inputs: NDArray[np.float32], table: Table) -> None:
        name = table.find(self.name)
        if self.categories:
            texts, codes = table.texts(name)
            known = {category: place for place, category in enumerate(self.categories)}
            places = np.array([known.get(text, -1) for text in texts], np.int64)[codes]
            inputs[places >= 0, places[places >= 0]] = 1
        else:
            inputs[:, 0] = np.nan_to_num((table.numbers(name) - self.mean) / self.deviation)


class TableEncoder(Struct, frozen=True, tag="table"):
    """`columns` are in the table's order, and the inputs in that of the columns' names."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(
        cls,
        table: Table,
        names: Iterable[str],
        categories: Collection[str],
        train: NDArray[np.bool_],
    ) -> Self:
        """Learn from the rows `train`. A column that tells nothing of them is left out."""
        columns = (_fit(table, name, name in categories, train) for name in names)
        return cls(tuple(filter(None, columns)))

    def encode(self, rows: Any) -> NDArray[np.float32]:
        """Return the inputs for a DataFrame, a list of dicts, a dict of columns, or a path."""
        from flowbid_core.reading.tables import as_table

        return self.inputs_of(as_table(rows, [column.name for column in self.columns]))

    def inputs_of(self, table: Table) -> NDArray[np.float32]:
        shape = len(table.rows), sum(column.width for column in self.columns)
        if shape[0] * shape[1] > _MOST_NUMBERS:
            raise InputError(
                f"{table.source}: {shape[0]:,} rows of {shape[1]:,} inputs are over the limit of "
                f"{_MOST_NUMBERS:,} numbers; drop a column that has many categories"
            )
        inputs = np.zeros(shape, np.float32, order="F")
        first = 0
        for column in sorted(self.columns, key=lambda own: (natural(fold(own.name)), own.name)):
            column.fill(inputs[:, first : first + column.width], table)
            first += column.width
        return np.ascontiguousarray(inputs)


def _fit(table: Table, name: str, is_text: bool, train: NDArray[np.bool_]) -> Column | None:
    numbers = None if is_text else table.numbers_unless_text(name, OR_TEXT)
    if numbers is None:
        categories = _frequent(*table.texts(name), train)
        return Column(name, categories=categories) if categories else None
    seen = numbers[train & ~np.isnan(numbers)]
    if not len(seen):
        return None
    if np.ptp(seen):
        return Column(name, float(seen.mean()), float(seen.std()))
    is_ticked = len(seen) < train.sum()  # only being filled or empty tells the rows apart
    return Column(name, float(seen[0]) - 1 if is_ticked else float(seen[0]))


def _frequent(
    texts: list[str], codes: NDArray[np.int64], train: NDArray[np.bool_]
) -> tuple[str, ...]:
    """What only one row has, such as a name or a remark, is no category, nor what all have."""
    codes, firsts, counts = np.unique(codes[train], return_index=True, return_counts=True)
    order = np.lexsort((firsts, -counts))[: _MOST_CATEGORIES + 1]
    least = max(2, int(counts.sum()) // _RAREST)
    kept = [texts[codes[at]] for at in order if least <= counts[at] < counts.sum()]
    return tuple(filter(None, kept))[:_MOST_CATEGORIES]
