"""The interface of a standalone trainer. The launcher reads this, so no torch here."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from fl_nodes.training.context import TrainingContext
from flowbid_core.events import Metric

Arrays = dict[str, NDArray[Any]]
"""A model's weights by name, as in a state dict."""


class StandaloneTrainer(Protocol):
    """A `training.trainer` that has `initial_weights`. It needs no data set, model or task.

    It may also have `epochs`, by which an owner's costs are modelled, and `validate(weights)`,
    which takes the place of `evaluate` where a quality is wanted.
    """

    @property
    def metric(self) -> Metric:
        """Which of its metrics the results speak of."""

    def prepare(self, owners: Sequence[str], rounds: int) -> None:
        """Learn the size of the run. Each instance is told this first."""

    def initial_weights(self) -> Arrays: ...

    def samples(self, owner: str) -> int:
        """Return the examples that an owner offers in its bids."""

    def train(self, weights: Arrays, context: TrainingContext) -> tuple[Arrays, int]:
        """Return the new weights, and the examples by which they count in the mean."""

    def evaluate(self, weights: Arrays) -> Mapping[str, float]: ...

    def quality(self, metrics: Mapping[str, float]) -> float:
        """Return a number from 0 to 1, which is higher for a better model."""
