"""Counting the examples that a model gets right, in pieces that the cores can share."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor

from flowbid_core import cores

Scorer = Callable[[Tensor], Tensor]
"""Given inputs, returns a row for each, with a score for every class."""

PIECE = 1000  # fixed, so that no result depends on the number of cores


class Tensors(NamedTuple):
    """Examples as a model takes them, which for pixels is at four times the memory."""

    inputs: Tensor
    labels: Tensor


def accuracy(scorer: Scorer, examples: Tensors) -> float:
    return sum(_hits(scorer, piece) for piece in _pieces(examples)) / len(examples.labels)


def accuracies(
    lend: Callable[[], AbstractContextManager[Scorer]],
    sets: Sequence[Tensors],
    most: int,
    reusable: bool,
) -> list[float]:
    """Score on up to `most` cores. A scorer that is not `reusable` is lent for one piece."""
    pieces = [(index, piece) for index, whole in enumerate(sets) for piece in _pieces(whole)]
    # Cores that share an iterator each take pieces until none is left.
    shared = [iter(pieces)] * min(len(pieces), cores.available(), most)

    def count(share: Iterator[tuple[int, Tensors]]) -> Counter[int]:
        hits: Counter[int] = Counter()
        with lend() as scorer:
            for index, piece in share:
                hits[index] += _hits(scorer, piece)
        return hits

    counts = cores.spread(count, shared if reusable else [iter([x]) for x in pieces], most)
    return [sum(hits[i] for hits in counts) / len(whole.labels) for i, whole in enumerate(sets)]


def _pieces(examples: Tensors) -> list[Tensors]:
    if len(examples.labels) <= PIECE:
        return [examples]
    return list(map(Tensors, *(torch.split(part, PIECE) for part in examples)))


def _hits(scorer: Scorer, piece: Tensors) -> int:
    guesses = scorer(piece.inputs).max(dim=1).indices  # argmax is far slower on a transposed matrix
    return int((guesses == piece.labels).sum())
