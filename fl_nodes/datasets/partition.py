"""The built-in partitions: which examples of the pool each owner gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from fl_nodes.datasets.dataset import Indices, Labels
from flowbid_core.errors import InputError
from flowbid_core.plugins import Slot

Concentration = Annotated[float, Field(ge=1e-3, le=1e6)]


@dataclass(frozen=True)
class Pool:
    """The training examples outside the validation set, shuffled.

    `labels` are their classes, or their deciles of the first target, or rows of tokens. If they
    have real clients, `owners` has each one's owner from 0, or -1 if its client is not taken.
    """

    indices: Indices
    labels: Labels
    overlap: bool
    owners: Indices | None = None


class Partition(Protocol):
    """The plug-in `data.partition`."""

    def deal(self, pool: Pool, sizes: Sequence[int], rng: Generator) -> Sequence[Indices]:
        """Return some of the pool's indices for each owner. The scenario asks for `sizes`."""


class Iid:
    def deal(self, pool: Pool, sizes: Sequence[int], rng: Generator) -> Sequence[Indices]:
        if pool.overlap:
            return [rng.choice(pool.indices, size, replace=False) for size in sizes]
        return np.split(pool.indices, np.cumsum(sizes))[:-1]


class Natural:
    """Each real client keeps its own examples, up to the size that is asked for."""

    def deal(self, pool: Pool, sizes: Sequence[int], rng: Generator) -> Sequence[Indices]:
        assert pool.owners is not None
        order = np.argsort(pool.owners, kind="stable")
        firsts = np.searchsorted(pool.owners[order], np.arange(len(sizes)))
        parts = np.split(pool.indices[order], firsts)[1:]
        return [part[:size] for part, size in zip(parts, sizes, strict=True)]


class Quantity(Iid):
    """Classes as in `Iid`, but the owners' shares of all samples are drawn from Dir(alpha)."""

    def __init__(self, alpha: Concentration = 0.5) -> None:
        self._alpha = alpha

    def resize(self, sizes: Sequence[int], rng: Generator) -> list[int]:
        """Return new sizes with the same sum, none of them zero."""
        shares = rng.dirichlet(np.full(len(sizes), self._alpha))
        return [1 + int(extra) for extra in rng.multinomial(sum(sizes) - len(sizes), shares)]


class Dirichlet:
    """Each owner's mix of classes is drawn from Dir(alpha, ..., alpha)."""

    def __init__(self, alpha: Concentration = 0.5) -> None:
        self._alpha = alpha

    def deal(self, pool: Pool, sizes: Sequence[int], rng: Generator) -> Sequence[Indices]:
        _require_classes(pool, "dirichlet")
        by_class = [pool.indices[pool.labels == label] for label in np.unique(pool.labels)]
        shards = []
        for size in sizes:
            mix = rng.dirichlet(np.full(len(by_class), self._alpha))
            counts = _counts(size, mix, np.array([len(examples) for examples in by_class]), rng)
            wanted = list(zip(by_class, counts, strict=True))
            if pool.overlap:
                parts = [rng.choice(examples, count, replace=False) for examples, count in wanted]
            else:
                parts = [examples[:count] for examples, count in wanted]
                by_class = [examples[count:] for examples, count in wanted]
            shards.append(np.concatenate(parts))
        return shards


def _require_classes(pool: Pool, name: str) -> None:
    if pool.labels.ndim > 1:
        raise InputError(f"data.partition: {name} needs classes or numbers, not tokens")


def _counts(size: int, mix: NDArray[np.float64], left: Indices, rng: Generator) -> Indices:
    """Draw how many of each class to take. What one class lacks comes from the others."""
    counts = np.zeros_like(left)
    while counts.sum() < size:
        missing = size - counts.sum()
        weights = np.where(counts < left, mix + 1e-12, 0)
        counts = np.minimum(counts + rng.multinomial(missing, weights / weights.sum()), left)
    return counts


class Shards:
    """The pool is sorted by class, and each owner gets a few contiguous pieces of it."""

    def __init__(self, pieces: Annotated[int, Field(ge=1, le=100)] = 2) -> None:
        self._pieces = pieces

    def deal(self, pool: Pool, sizes: Sequence[int], rng: Generator) -> Sequence[Indices]:
        _require_classes(pool, "shards")
        by_class = pool.indices[np.argsort(pool.labels, kind="stable")]
        if pool.overlap:
            return [self._cut(by_class, [size], rng.random(self._pieces), rng)[0] for size in sizes]
        count = len(sizes) * self._pieces
        return self._cut(by_class, sizes, (np.arange(count) + 0.5) / count, rng)

    def _cut(
        self, by_class: Indices, sizes: Sequence[int], places: NDArray[np.float64], rng: Generator
    ) -> list[Indices]:
        """Lay the pieces out in random order. `places`, from 0 to 1, spread what nobody gets."""
        lengths = ((np.array(sizes)[:, None] + np.arange(self._pieces)) // self._pieces).ravel()
        order = rng.permutation(len(lengths))
        ends = np.empty_like(lengths)
        skipped = np.sort(places) * (len(by_class) - lengths.sum())
        ends[order] = np.cumsum(lengths[order]) + skipped.astype(np.int64)
        pieces = [by_class[end - length : end] for end, length in zip(ends, lengths, strict=True)]
        firsts = range(0, len(pieces), self._pieces)
        return [np.concatenate(pieces[first : first + self._pieces]) for first in firsts]


PARTITION = Slot[Partition](
    "data.partition",
    ("deal",),
    {
        "iid": Iid,
        "dirichlet": Dirichlet,
        "shards": Shards,
        "quantity": Quantity,
        "natural": Natural,
    },
)
