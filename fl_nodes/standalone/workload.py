"""The workload of a standalone trainer. Each call of it is seeded, and keeps to one thread."""

import contextlib
import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from bidding.reverse.messages import Bid
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.settings import TrainingSettings
from fl_nodes.specs import name_of
from fl_nodes.standalone.checks import prepared, trying
from fl_nodes.standalone.layout import ArrayLayout
from fl_nodes.standalone.trainer import StandaloneTrainer
from fl_nodes.training.architecture import MAX_BYTES
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.learner import LocalResult
from fl_nodes.training.scoring import checked_quality
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, RunError
from flowbid_core.messages import Listing, Task
from flowbid_core.plugins import PluginSpec


class StandaloneWorkload(BaseWorkload):
    """Creating one tries the trainer. So what it caches is loaded once, before any fork."""

    bits_per_sample = 28 * 28 * 8  # its examples cannot be seen, so each costs as a small image

    def __init__(
        self,
        seed: int,
        training: TrainingSettings,
        owners: Sequence[str],
        trainers: Mapping[str, PluginSpec],
    ) -> None:
        super().__init__(seed, training, owners, trainers)
        torch.set_num_threads(1)
        self._owners = owners
        spec = training.trainer
        self._common = self._create(spec, seed=0)
        with trying(spec, "initial_weights"), _job(0):
            first = self._common.initial_weights()
            self._layout = ArrayLayout(first)
        weights = self._layout.flatten(first)
        if weights.nbytes > MAX_BYTES:
            raise InputError(
                f"training.trainer: its model is over the limit of {MAX_BYTES:,} bytes"
            )
        with trying(spec, "evaluate"):
            metrics = self._test_metrics(weights)
            self.metric = self._common.metric
            if self.metric.name not in metrics:
                raise RunError(f"evaluate() returns no {self.metric.name}")
            self.quality(weights)
        self._samples = self._ask_for_samples()
        self.trainable = self._layout.trainable
        self._describe(name_of(spec), self._layout.parts, getattr(self._common, "epochs", 1))

    @property
    def checksum(self) -> int:
        """The data cannot be seen, so only the owners' sizes are checked."""
        return zlib.crc32(repr(self._samples).encode())

    def listing(self, owner: str) -> Listing:
        return Listing(0, self._samples[owner], (1.0,))

    def loss(self, weights: Weights, owner: str | None) -> float:
        raise RunError(
            "market.mechanism: it asks for each owner's loss, which cannot be measured on data "
            f"that {name_of(self._training.trainer)} keeps to itself"
        )

    def reference_update(self, bid: Bid, round: int, weights: Weights, samples: int) -> Weights:
        """There is no public data, so the bidder's trainer is run on the bidder's own."""
        seed = seeds.derive(self.seed, "reference", bid.owner, round)
        context = TrainingContext(seed, bid.owner, round, attributes=dict(bid.attributes))
        return self._train(self.trainer(bid.owner), weights, self.task, context).update

    def work_of(self, bid: Bid) -> Hashable:
        return bid.owner

    def _create(self, spec: PluginSpec, seed: int) -> StandaloneTrainer:
        return prepared(spec, self._owners, self._training.rounds, seed)

    def _ask_for_samples(self) -> dict[str, int]:
        trainers = {repr(spec): self._create(spec, seed=0) for spec in self._distinct_trainers}
        samples = {}
        for owner, spec in self._trainers.items():
            with trying(spec, "samples"), _job(0):
                samples[owner] = _count(trainers[repr(spec)].samples(owner), owner)
        return samples

    def _contents(self) -> Iterator[NDArray[Any]]:
        weights = self._draw(0)
        # What it measures tells one data set from another.
        yield from (weights, np.array([*self._test_metrics(weights).values(), self.checksum]))

    def _draw(self, seed: int) -> Weights:
        with _job(seed):
            return self._layout.flatten(self._common.initial_weights())

    def _train(
        self, trainer: StandaloneTrainer, weights: Weights, task: Task, context: TrainingContext
    ) -> LocalResult:
        with _job(context.seed):
            returned = trainer.train(self._layout.arrays(weights), context)
        if not (isinstance(returned, tuple) and len(returned) == 2):
            raise RunError("training.trainer: train() must return the weights and the examples")
        with np.errstate(all="ignore"):  # the consumer drops what is not finite
            update = self._layout.flatten(returned[0]) - weights
        return LocalResult(update, samples=_count(returned[1], context.owner))

    def _test_metrics(self, weights: Weights) -> dict[str, float]:
        return self._measure(self._common.evaluate, weights)

    def _validation_metrics(self, weights: Weights) -> dict[str, float]:
        return self._measure(getattr(self._common, "validate", self._common.evaluate), weights)

    def _measure(self, method: Any, weights: Weights) -> dict[str, float]:
        with _job(0):
            return {name: float(x) for name, x in method(self._layout.arrays(weights)).items()}

    def _quality_of(self, metrics: Mapping[str, float]) -> float:
        return checked_quality(self._common.quality(metrics), "training.trainer")

    def _save(self, weights: Weights) -> bytes:
        return safetensors.numpy.save(self._layout.arrays(weights))


@contextlib.contextmanager
def _job(seed: int) -> Iterator[None]:
    torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
    with randomness.seeded(seed):
        yield


def _count(examples: float, owner: str) -> int:
    if not 1 <= examples < 2**31:
        raise RunError(f"{owner} needs from 1 to 2 billion examples, and has {examples}")
    return round(examples)
