"""What is learnt, as the agents see it: the data, the model, and the work that hosts do on them."""

import functools
import hashlib
import importlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from bidding.reverse.messages import Bid
from bidding.reverse.strategy import task_of
from fl_nodes.aggregation.aggregators import AGGREGATOR, Aggregator, Weights, guard
from fl_nodes.aggregation.fixed_point import codec_for
from fl_nodes.settings import DataSettings, Holding, TrainingSettings
from fl_nodes.specs import code_of, name_of
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.data import PartitionedData
from fl_nodes.training.learner import Learner, LocalResult, takes_context
from fl_nodes.training.trainers import TRAINER, Trainer
from flowbid_core import memory, seeds
from flowbid_core.events import Score, finite
from flowbid_core.messages import GlobalModel, Listing, Task
from flowbid_core.plugins import PluginSpec

_REFERENCE = "rehearsal"  # a stream of randomness, so results depend on this name


@dataclass(frozen=True)
class Scored:
    weights: Weights
    score: Score
    file: bytes


class Workload:
    """Loads the data once for all hosts. It starts no thread, so a fork may follow.

    `trainers` has those of the owners whose group has its own.
    """

    def __init__(
        self,
        seed: int,
        data: DataSettings,
        training: TrainingSettings,
        owners: Sequence[str],
        holdings: Mapping[str, Holding] | None = None,
        trainers: Mapping[str, PluginSpec] | None = None,
    ) -> None:
        memory.keep_freed_blocks()
        dataset = data.load().encoded(training.learning_task().labels)
        self.seed = seed
        self._training = training
        self._trainers = dict.fromkeys(owners, training.trainer) | dict(trainers or {})
        self._distinct_trainers = list({repr(t): t for t in self._trainers.values()}.values())
        self._learner = Learner(training, dataset, self._distinct_trainers)
        self._architecture = self._learner.architecture
        self._scorer = self._learner.scorer
        preprocessor = self._learner.preprocessor
        self.data = PartitionedData(dataset, data, seed, owners, holdings or {}, preprocessor)
        self._fresh = functools.lru_cache(1)(self._architecture.fresh)  # every consumer asks
        self._unpacked: WeakKeyDictionary[GlobalModel, Weights | None] = WeakKeyDictionary()
        self.bits_per_sample = preprocessor.bits_per_sample
        self.trainable = self._architecture.layout.trainable
        self.codec = codec_for(training.bits, self._architecture.layout.parts)
        self.task = Task(
            model=name_of(training.model),
            model_bytes=self.codec.model_bytes,
            epochs=training.epochs,
            batch_size=training.batch_size,
            learning_rate=training.rate,
            ints=self.codec.packed_scale_bytes > 0,
            scale_bytes=self.codec.scale_bytes,
        )

    def fingerprint(self) -> str:
        """Return a digest of the settings, the user's files as they are now, and the data."""
        training = self._training
        settings = self.seed, training.model_dump(exclude={"rounds"}), self._trainers
        digest = hashlib.sha256(repr(settings).encode())
        for spec in training.task, training.model, *self._distinct_trainers, training.aggregator:
            for file in code_of(spec):
                digest.update(file.read_bytes())
        weights = self._architecture.fresh(0)  # a model may load them from a file
        digest.update(repr(self._architecture.frozen.checksum).encode())
        for array in *self.data.arrays(), weights:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def warm(self) -> None:
        """Make the libraries set themselves up once, before processes are forked.

        Nothing is trained, since autograd may refuse to work in a fork once it has been used.
        """
        self._scorer.quality(self._architecture.fresh(0), self.data.validation[:1])
        # A process's first Optimizer imports torch's compiler, which takes over a second.
        files = (file for trainer in self._distinct_trainers for file in code_of(trainer))
        if any(b"optim" in file.read_bytes() for file in files):
            importlib.import_module("torch._dynamo")

    def listing(self, owner: str) -> Listing:
        return self.data.listing(owner)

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

    def trainer(self, owner: str) -> Trainer:
        """Return a new trainer, for its owner to keep."""
        return TRAINER.create(self._trainers[owner], seeds.derive(self.seed, "trainer", owner))

    def train(
        self,
        owner: str,
        trainer: Trainer,
        round: int,
        weights: Weights,
        task: Task,
        scored: bool = False,
        attributes: Mapping[str, float] | None = None,
    ) -> LocalResult:
        """Return what an owner's training did to the weights, and if `scored` their new quality."""
        seed = seeds.derive(self.seed, "training", owner, round)
        context = TrainingContext(seed, owner, round, attributes=dict(attributes or {}))
        update = self._learner.train(trainer, weights, self.data.shard(owner), task, seed, context)
        quality = self.quality(weights + update) if scored else None
        return LocalResult(update, quality, context.take_logged())

    def reference_update(self, bid: Bid, round: int, weights: Weights, samples: int) -> Weights:
        """Return the update that the bid's work gives on that many validation examples."""
        seed = seeds.derive(self.seed, _REFERENCE, round, samples)
        examples = self.data.validation_sample(samples, seed)
        context = TrainingContext(seed, bid.owner, round, attributes=dict(bid.attributes))
        trainer, task = self._reference_trainer(bid.owner), task_of(bid, self.task)
        return self._learner.train(trainer, weights, examples, task, seed, context)

    def work_of(self, bid: Bid) -> Hashable:
        """Return a value that is equal for two bids if they train alike on the same examples."""
        if takes_context(self._reference_trainer(bid.owner)):
            return bid.owner
        return repr(self._trainers[bid.owner]), task_of(bid, self.task)

    def quality(self, weights: Weights) -> float:
        return self._scorer.quality(weights, self.data.validation)

    def score(self, weights: Weights) -> Scored:
        file = self._architecture.save(weights)
        validation = self._scorer.metrics(weights, self.data.validation)
        test = self._scorer.metrics(weights, self.data.test)
        score = Score(
            quality=self._scorer.quality_of(validation),
            metrics=finite(test),
            validation=finite(validation),
            model_sha256=hashlib.sha256(file).hexdigest(),
        )
        return Scored(weights, score, file)

    def _reference_trainer(self, owner: str) -> Trainer:
        return TRAINER.create(self._trainers[owner], seeds.derive(self.seed, "trainer", _REFERENCE))

    def _unpack(self, model: GlobalModel) -> Weights | None:
        codec = self.codec
        if len(model.weights) != codec.model_bytes or len(model.scales) != codec.packed_scale_bytes:
            return None
        with np.errstate(all="ignore"):
            weights = codec.unpack(model.weights, model.scales)
        return weights if np.isfinite(weights).all() else None
