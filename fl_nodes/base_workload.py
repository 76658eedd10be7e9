"""What is learnt, as the agents see it: the work that hosts do, whoever brings the data."""

import functools
import hashlib
import importlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from bidding.reverse.messages import Bid
from fl_nodes.aggregation.aggregators import AGGREGATOR, Aggregator, Weights, guard
from fl_nodes.aggregation.fixed_point import codec_for
from fl_nodes.settings import TrainingSettings
from fl_nodes.specs import code_of
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.learner import LocalResult
from flowbid_core import memory, seeds
from flowbid_core.events import OwnerData, Score, finite
from flowbid_core.messages import GlobalModel, Listing, Task
from flowbid_core.plugins import PluginSpec


@dataclass(frozen=True)
class Scored:
    weights: Weights
    score: Score
    file: bytes


class BaseWorkload(ABC):
    """Loads the data once for all hosts. It starts no thread, so a fork may follow.

    `trainers` has those of the owners whose group has its own.
    """

    bits_per_sample: int
    class_names: tuple[str, ...] = ()
    trainable: int
    """How many of the weights, from the first on, go through the aggregator."""

    def __init__(
        self,
        seed: int,
        training: TrainingSettings,
        owners: Sequence[str],
        trainers: Mapping[str, PluginSpec],
    ) -> None:
        memory.keep_freed_blocks()
        self.seed = seed
        self._training = training
        self._trainers = dict.fromkeys(owners, training.trainer) | dict(trainers)
        self._distinct_trainers = list({repr(t): t for t in self._trainers.values()}.values())
        self._fresh = functools.lru_cache(1)(self._draw)  # every consumer asks
        self._unpacked: WeakKeyDictionary[GlobalModel, Weights | None] = WeakKeyDictionary()

    def fingerprint(self) -> str:
        """Return a digest of the settings, the user's files as they are now, and the data."""
        training = self._training
        settings = self.seed, training.model_dump(exclude={"rounds"}), self._trainers
        digest = hashlib.sha256(repr(settings).encode())
        for spec in training.task, training.model, *self._distinct_trainers, training.aggregator:
            for file in code_of(spec):
                digest.update(file.read_bytes())
        for array in self._contents():
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def warm(self) -> None:
        """Make the libraries set themselves up once, before processes are forked.

        Nothing is trained, since autograd may refuse to work in a fork once it has been used.
        """
        # A process's first Optimizer imports torch's compiler, which takes over a second.
        files = (file for trainer in self._distinct_trainers for file in code_of(trainer))
        if any(b"optim" in file.read_bytes() for file in files):
            importlib.import_module("torch._dynamo")

    def owner_data(self, owner: str, group: str) -> OwnerData:
        """Return what is known of an owner's data, for the record."""
        return OwnerData(group, self.listing(owner).samples)

    def fresh(self, purpose: str | int) -> Weights:
        return self._fresh(seeds.derive(self.seed, "model", purpose))

    def unpack(self, model: GlobalModel) -> Weights | None:
        """Return its weights, if they are valid. The winners in one process share them."""
        if model not in self._unpacked:
            self._unpacked[model] = self._unpack(model)
        return self._unpacked[model]

    def aggregator(self, purpose: str | int) -> Aggregator:
        """Return a new aggregator, for one model. It is a Combiner if it needs updates apart."""
        seed = seeds.derive(self.seed, "aggregator", purpose)
        plugin = AGGREGATOR.create(self._training.aggregator, seed)
        return guard(plugin, self.trainable, seed)

    def trainer(self, owner: str) -> Any:
        """Return a new trainer, for its owner to keep."""
        return self._create(self._trainers[owner], seeds.derive(self.seed, "trainer", owner))

    def train(
        self,
        owner: str,
        trainer: Any,
        round: int,
        weights: Weights,
        task: Task,
        scored: bool = False,
        attributes: Mapping[str, float] | None = None,
    ) -> LocalResult:
        """Return what an owner's training did to the weights, and if `scored` their new quality."""
        seed = seeds.derive(self.seed, "training", owner, round)
        context = TrainingContext(seed, owner, round, attributes=dict(attributes or {}))
        result = self._train(trainer, weights, task, context)
        quality = self.quality(weights + result.update) if scored else None
        return result._replace(quality=quality, logged=context.take_logged())

    def quality(self, weights: Weights) -> float:
        return self._quality_of(self._validation_metrics(weights))

    def score(self, weights: Weights) -> Scored:
        file = self._save(weights)
        validation = self._validation_metrics(weights)
        score = Score(
            quality=self._quality_of(validation),
            metrics=finite(self._test_metrics(weights)),
            validation=finite(validation),
            model_sha256=hashlib.sha256(file).hexdigest(),
        )
        return Scored(weights, score, file)

    @property
    @abstractmethod
    def checksum(self) -> int:
        """A quick check of the data, and of the model's frozen part."""

    @abstractmethod
    def listing(self, owner: str) -> Listing: ...

    @abstractmethod
    def loss(self, weights: Weights, owner: str | None) -> float:
        """Return the root mean squared loss on an owner's examples, or on the validation set."""

    @abstractmethod
    def reference_update(self, bid: Bid, round: int, weights: Weights, samples: int) -> Weights:
        """Return the update that the bid's work on that many examples gives, if it is honest."""

    @abstractmethod
    def work_of(self, bid: Bid) -> Hashable:
        """Return a value that is equal for two bids if they may share a reference update."""

    @abstractmethod
    def _create(self, spec: PluginSpec, seed: int) -> Any:
        """Return a new trainer."""

    @abstractmethod
    def _contents(self) -> Iterator[NDArray[Any]]:
        """Yield what tells this data and model from others."""

    @abstractmethod
    def _draw(self, seed: int) -> Weights:
        """Return a new model's weights."""

    @abstractmethod
    def _train(
        self, trainer: Any, weights: Weights, task: Task, context: TrainingContext
    ) -> LocalResult: ...

    @abstractmethod
    def _validation_metrics(self, weights: Weights) -> Mapping[str, float]: ...

    @abstractmethod
    def _test_metrics(self, weights: Weights) -> Mapping[str, float]: ...

    @abstractmethod
    def _quality_of(self, metrics: Mapping[str, float]) -> float: ...

    @abstractmethod
    def _save(self, weights: Weights) -> bytes:
        """Return the model as a safetensors file."""

    def _describe(self, model: str, parts: Sequence[int], epochs: int) -> None:
        """Set `codec` and `task`, once the model is known."""
        training = self._training
        self.codec = codec_for(training.bits, parts)
        self.task = Task(
            model=model,
            model_bytes=self.codec.model_bytes,
            epochs=epochs,
            batch_size=training.batch_size,
            learning_rate=training.rate,
            ints=self.codec.packed_scale_bytes > 0,
            scale_bytes=self.codec.scale_bytes,
        )

    def _unpack(self, model: GlobalModel) -> Weights | None:
        codec = self.codec
        if len(model.weights) != codec.model_bytes or len(model.scales) != codec.packed_scale_bytes:
            return None
        with np.errstate(all="ignore"):
            weights = codec.unpack(model.weights, model.scales)
        return weights if np.isfinite(weights).all() else None
