"""The interface of a learning task. Training and scoring know a task by this alone."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from fl_nodes.datasets.labels import LabelKind
from flowbid_core.events import Metric
from flowbid_core.messages import Task

if TYPE_CHECKING:
    from torch import Tensor


class LearningTask(Protocol):
    """The plug-in `training.task`.

    It may also have `keep(outputs, labels)`, which returns what `metrics` needs of a batch, with
    a row for each example. By default that is the model's main output. `default_model` names the
    model of a scenario that names none, and `check_model(model, inputs, labels, classes)` may
    raise an error to refuse a model before the run.
    """

    labels: LabelKind
    """How a data set's labels are prepared for it."""
    metric: Metric
    """Which of its metrics the results speak of."""

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        """Return a batch's mean loss. `outputs` are whatever the model returned."""

    def metrics(self, outputs: Tensor, labels: Tensor) -> Mapping[str, float]:
        """Return each metric of a whole set of examples. Scaled labels are in their own units."""

    def quality(self, metrics: Mapping[str, float]) -> float:
        """Return a number from 0 to 1, which is higher for a better model."""


class TaskWithLoss(Task, frozen=True, kw_only=True):
    """What a trainer is given: the consumer's `Task`, and the learning task's loss."""

    loss: Callable[[Any, Tensor], Tensor]
