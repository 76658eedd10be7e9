"""The interface of a kind of learning task. Training and scoring know a task by this alone."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from flowbid_core.messages import Task

if TYPE_CHECKING:
    from torch import Tensor

Totals = NDArray[Any]
"""Sums over some examples. Those of two sets of examples can be added."""


class LearningTask(Protocol):
    """`outputs` are the model's for a batch, and `labels` are the right answers to it."""

    def problem_in(self, outputs: object, examples: int) -> str | None:
        """Say what a model must return for so many examples, or None if `outputs` fit."""

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Return the batch's mean loss."""

    def totals(self, outputs: Tensor, labels: Tensor) -> Totals:
        """Return the sums from which the metrics follow."""

    def metrics(self, totals: Totals) -> dict[str, float]:
        """Return each metric by its name, in its own unit."""

    def quality(self, metrics: Mapping[str, float]) -> float:
        """Return a number from 0 to 1, which is higher for a better model."""


class TaskWithLoss(Task, frozen=True, kw_only=True):
    """What a trainer is given: the consumer's `Task`, and the learning task's loss."""

    loss: Callable[[Tensor, Tensor], Tensor]
