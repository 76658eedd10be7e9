"""An owner's instance of the trainer, which it keeps for the whole run."""

from typing import Protocol

from bidding.market import Offer
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.training.learner import LocalResult
from fl_nodes.training.trainers import Trainer
from flowbid_core import state


class OwnerTrainer(Protocol):
    """It may be in the owner's own process, or in one of the simulator's pool."""

    def train(self, round: int, weights: Weights, offer: Offer, scored: bool) -> LocalResult: ...

    def dump(self) -> bytes | None:
        """Return the trainer's state, or None if there is no trainer yet."""

    def load(self, saved: bytes) -> None:
        """Go on from a saved state. Raise InputError as `state.load` does."""


class LocalTrainer:
    """A trainer in this process. It is made when first needed, as most owners never train."""

    def __init__(self, workload: BaseWorkload, owner: str) -> None:
        self._workload = workload
        self._owner = owner
        self._plugin: Trainer | None = None

    @property
    def plugin(self) -> Trainer:
        if self._plugin is None:
            self._plugin = self._workload.trainer(self._owner)
        return self._plugin

    def train(self, round: int, weights: Weights, offer: Offer, scored: bool) -> LocalResult:
        return self._workload.train(
            self._owner, self.plugin, round, weights, offer.task, scored, offer.attributes
        )

    def dump(self) -> bytes | None:
        return None if self._plugin is None else state.dump(self._plugin)

    def load(self, saved: bytes) -> None:
        state.load(self.plugin, saved)
