"""The real clients of a data set whose examples say whose they are."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Indices


@dataclass(frozen=True)
class Clients:
    """`names` are in natural order, and `of` has each example's position in them, or -1."""

    names: list[str]
    of: Indices

    @classmethod
    def named(cls, owners: NDArray[Any]) -> Self:
        keys = owners.astype(str) if owners.dtype.kind == "O" else owners
        distinct, of = np.unique(keys, return_inverse=True)
        names = [str(name) for name in distinct.tolist()]
        order = list(range(len(names)))
        if distinct.dtype.kind not in "iuf":
            order.sort(key=lambda client: _natural(names[client]))
        return cls([names[client] for client in order], np.argsort(order)[of])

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


def _natural(name: str) -> list[tuple[int, str]]:
    """Sort `site 2` before `site 10`."""
    parts = re.split(r"([0-9]+)", name)
    digits = [part.lstrip("0") for part in parts]
    return [(len(digits[at]), digits[at]) if at % 2 else (0, x) for at, x in enumerate(parts)]
