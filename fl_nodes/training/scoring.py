"""Counting the examples that a model gets right, in pieces that the cores can share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from torch import Tensor

from flowbid_core import cores

Scorer = Callable[[Tensor], Tensor]
"""Given a piece's inputs, returns their scores, with the classes along the second axis."""

PIECE = 1000  # fixed, so that no result depends on the number of cores


class Tensors(NamedTuple):
    """Examples as a model takes them, which for pixels is at four times the memory."""

    inputs: Tensor
    labels: Tensor


EvaluationSet = Sequence[Tensors]
"""Examples to be scored, in pieces."""


def accuracy(scorer: Scorer, exam: EvaluationSet) -> float:
    return sum(_hits(scorer, piece) for piece in exam) / _size(exam)


def accuracies(
    lend: Callable[[], AbstractContextManager[Scorer]],
    exams: Sequence[EvaluationSet],
    most: int,
    reusable: bool,
    chore: Callable[[], object] | None = None,
) -> list[float]:
    """Score on up to `most` cores, one of which does the `chore` first.

    A scorer that is not `reusable` is lent for one piece.
    """
    pieces = [(index, piece) for index, exam in enumerate(exams) for piece in exam]
    # Cores that share an iterator each take pieces until none is left.
    shared = [iter(pieces)] * min(len(pieces), cores.available(), most)
    hits: list[list[int]] = [[] for _ in exams]

    def count(share: Iterator[tuple[int, Tensors]]) -> None:
        with lend() as scorer:
            for index, piece in share:
                hits[index].append(_hits(scorer, piece))

    jobs = [chore] if chore else []
    jobs += (partial(count, x) for x in (shared if reusable else [iter([x]) for x in pieces]))
    cores.spread(lambda job: job(), jobs, most)
    return [sum(counts) / _size(exam) for counts, exam in zip(hits, exams, strict=True)]


def _size(exam: EvaluationSet) -> int:
    return sum(len(piece.labels) for piece in exam)


def _hits(scorer: Scorer, piece: Tensors) -> int:
    guesses = scorer(piece.inputs).max(dim=1).indices  # argmax is far slower across rows
    return int((guesses.flatten()[: len(piece.labels)] == piece.labels).sum())  # less any padding
