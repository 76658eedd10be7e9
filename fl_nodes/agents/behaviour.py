"""What an owner really does with a task, and what it says that it did."""

import math

import numpy as np
from msgspec.structs import replace

from bidding.market import Offer
from fl_nodes.agents.owner_trainer import OwnerTrainer
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.population.groups import Group
from fl_nodes.training.learner import LocalResult
from flowbid_core import state
from flowbid_core.messages import Listing


class OwnerBehaviour:
    """Labels are flipped when the data is partitioned, so here such an owner only lies."""

    def __init__(
        self, owner: str, group: Group, workload: BaseWorkload, trainer: OwnerTrainer
    ) -> None:
        self.label = group.label or ""
        self._owner = owner
        self._behaviour = group.behaviour
        self._exaggeration = group.exaggeration or 1.0
        self._workload = workload
        self._trainer = trainer

    @property
    def works(self) -> bool:
        return self._behaviour != "free_rider"

    def state_dict(self) -> bytes | None:
        return self._trainer.dump()

    def load_state_dict(self, saved: bytes | None) -> None:
        if saved:
            self._trainer.load(saved)

    def has_remembered(self) -> bool:
        """Whether its trainer's state has changed since it was made."""
        saved = self.state_dict()
        return saved is not None and saved != state.dump(self._workload.trainer(self._owner))

    def listing(self) -> Listing:
        """Return the data that it claims to hold."""
        true = self._workload.listing(self._owner)
        if self._behaviour != "overstates_data":
            return true
        return replace(true, samples=self._overstated(true.samples))

    def train(
        self, round: int, weights: Weights, offer: Offer, claims: bool = False
    ) -> LocalResult:
        """Return its update, and if it `claims` one, the quality that it claims for its model."""
        if self.works:
            scored = claims and self._behaviour != "flips_labels"
            result = self._trainer.train(round, weights, offer, scored)
        else:  # a free rider returns the model unchanged
            result = LocalResult(np.zeros_like(weights))
        if result.samples and self._behaviour == "overstates_data":
            result = result._replace(samples=self._overstated(result.samples))
        if not claims:
            return result
        quality = result.quality
        if quality is None:  # it claims the global model's quality
            quality = self._workload.quality(weights)
        if self._behaviour == "overstates_quality":
            quality = 1 - (1 - quality) / self._exaggeration
        return result._replace(quality=quality)

    def loss(self, weights: Weights) -> float | None:
        """Return the loss that it claims these weights have on its examples, if that is finite."""
        hides = self._behaviour in ("free_rider", "flips_labels")  # behind the public examples
        loss = self._workload.loss(weights, None if hides else self._owner)
        if self._behaviour == "overstates_quality":
            loss /= self._exaggeration
        return loss if math.isfinite(loss) else None

    def _overstated(self, samples: int) -> int:
        return round(samples * self._exaggeration)
