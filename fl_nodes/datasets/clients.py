"""The real clients of a data set whose examples say whose they are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Indices
from flowbid_core.reading.spelling import natural


@dataclass(frozen=True)
class Clients:
    """`names` are in natural order, and `of` has each example's position in them, or -1."""

    names: list[str]
    of: Indices

    @classmethod
    def named(cls, owners: NDArray[Any]) -> Self:
        if owners.dtype.kind in "iuf":
            numbers, of = np.unique(owners, return_inverse=True)
            return cls([str(number) for number in numbers.tolist()], of)
        given = owners.tolist()
        order = sorted(set(given), key=lambda name: (natural(str(name)), repr(name)))
        places = {name: place for place, name in enumerate(order)}
        return cls(list(map(str, order)), np.fromiter(map(places.get, given), np.int64))

    def largest(self, count: int) -> Self:
        """Keep those with the most examples. Of two equal ones, the earlier is kept."""
        kept = np.sort(np.argsort(-np.bincount(self.of), kind="stable")[:count])
        places = np.full(len(self.names), -1)
        places[kept] = np.arange(len(kept))
        return type(self)([self.names[client] for client in kept], places[self.of])

    def name_behind(self, examples: Indices) -> str | None:
        """Return the client of these examples, if they all have the same."""
        first = self.of[examples[0]]
        return self.names[first] if first >= 0 and (self.of[examples] == first).all() else None

    def with_one_of_each_last(self, order: Indices) -> Indices:
        """Reorder examples so that what is taken from the front leaves no client empty."""
        found, firsts = np.unique(self.of[order], return_index=True)
        kept = firsts[found >= 0]
        return np.concatenate([np.delete(order, kept), order[kept]])
