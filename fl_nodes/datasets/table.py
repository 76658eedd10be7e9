"""The user's own table, with a row for each example."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fl_nodes.datasets.columns import OR_TEXT, TableEncoder
from fl_nodes.datasets.dataset import Dataset, Examples, Labels
from fl_nodes.datasets.holdout import TEST_SHARE, held_out
from flowbid_core.errors import InputError
from flowbid_core.reading.files import version_of
from flowbid_core.reading.spelling import fold
from flowbid_core.settings import Several

if TYPE_CHECKING:
    from flowbid_core.reading.cells import Table


@dataclass(frozen=True)
class TableFile:
    """Predicts `target` from the other columns, but for `owner` and those in `drop`."""

    target: Annotated[Several[str], Field(min_length=1)]
    owner: str | None = None
    drop: Several[str] = ()
    categories: Several[str] = ()
    skip_incomplete: bool = False
    test_share: Annotated[float, Field(gt=0, lt=1)] = TEST_SHARE
    test_path: Path | None = None

    def load(self, path: Path | None) -> Dataset:
        if not path:
            raise InputError("data.dataset: table needs a CSV, TSV or Parquet file as data.path")
        if self.test_path and self.test_share != TEST_SHARE:
            raise InputError("data.dataset.test_share: test_path gives the test set already")
        return self._load(path, version_of(path), self.test_path and version_of(self.test_path))

    @functools.lru_cache(1)  # noqa: B019 - a run asks for its data several times
    def _load(self, path: Path, *_versions: object) -> Dataset:
        table = self._read(path, self.owner)
        roles = {key: self._find(table, key) for key in ("target", "owner", "drop", "categories")}
        unused = [*roles["target"], *roles["owner"], *roles["drop"]]
        if twice := [
            name for name in unused if unused.count(name) > 1 and name not in roles["owner"]
        ]:
            raise InputError(
                f"data.dataset: the column {twice[0]} is named twice in target and drop"
            )
        owners = _texts(table, *roles["owner"]) if self.owner else None
        count = len(table.rows)
        test = np.zeros(count, bool) if self.test_path else held_out(count, self.test_share, owners)
        names = [name for name in table.columns if name not in unused]
        encoder = TableEncoder.fit(table, names, roles["categories"], ~test)
        if not encoder.columns:
            raise InputError(f"data.dataset: {path} has no column to predict from")
        inputs, labels = encoder.inputs_of(table), self._labels(table)
        train = Examples(inputs[~test], labels[~test], None if owners is None else owners[~test])
        if self.test_path:
            other = self._read(self.test_path, None)
            tested = Examples(encoder.inputs_of(other), self._labels(other))
        else:
            tested = Examples(inputs[test], labels[test])
        target = f"the column {' or '.join(roles['target'])}"
        return Dataset(train, tested, target=target, encoder=encoder, dense=True)

    def _read(self, path: Path, owner: str | None) -> Table:
        """Return the rows that have their targets and their owner."""
        from flowbid_core.reading.tables import read_table

        table = read_table(path, [*self.target, *filter(None, [owner]), *self.drop])
        targets = self._find(table, "target")
        incomplete = np.zeros(len(table.rows), bool)
        for name in *targets, *(self._find(table, "owner") if owner else ()):
            values = self._target(table, name) if name in targets else _texts(table, name)
            empty = values == "" if values.dtype.kind == "O" else np.isnan(values)
            if empty.any() and not self.skip_incomplete:
                advice = "; to leave such rows out, set data.dataset.skip_incomplete=true"
                table.refuse(name, empty, "a value", advice)
            incomplete |= empty
        if incomplete.all():
            raise InputError(f"data.dataset: every row of {path} lacks its target or owner")
        return table.take(~incomplete)

    def _find(self, table: Table, key: str) -> list[str]:
        given = getattr(self, key) or ()
        try:
            return [table.find(name) for name in ([given] if isinstance(given, str) else given)]
        except InputError as error:
            raise InputError(f"data.dataset.{key}: {error}") from None

    def _labels(self, table: Table) -> Labels:
        columns = [self._target(table, name) for name in self._find(table, "target")]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def _target(self, table: Table, name: str) -> Labels:
        is_text = fold(name) in map(fold, self.categories)
        numbers = None if is_text else table.numbers_unless_text(name, OR_TEXT)
        if numbers is None:
            return _texts(table, name)
        if table.has_truths(name) and not np.isnan(numbers).any():
            words = _texts(table, name)[[numbers.argmin(), numbers.argmax()]]  # as first spelt
            named = np.array([False, True]) if words[1].lower() == "true" else words
            return np.asarray(named[numbers.astype(int)])
        return np.asarray(numbers)


def _texts(table: Table, name: str) -> NDArray[Any]:
    texts, codes = table.texts(name)
    cells: NDArray[Any] = np.array(texts, object)[codes]
    return cells
