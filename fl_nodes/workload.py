"""What is learnt: the data as it is dealt out, the task, and the two jobs that hosts do with it."""

import functools
import hashlib
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fl_nodes.aggregation.aggregators import AGGREGATOR, Aggregator, Weights, guard
from fl_nodes.aggregation.codec import Codec
from fl_nodes.datasets.dataset import Selection
from fl_nodes.datasets.dealing import deal
from fl_nodes.settings import DataSettings, Holding, TrainingSettings
from fl_nodes.specs import code_of, name_of
from fl_nodes.training.learner import Learner, Local
from fl_nodes.training.trainers import Trainer
from fl_nodes.twins import Job, Twins
from flowbid_core import seeds
from flowbid_core.events import Score
from flowbid_core.messages import GlobalModel, Listing, Task


@dataclass(frozen=True)
class Scored:
    weights: Weights
    score: Score
    file: bytes


class Workload:
    """Loads the data once for all hosts. It starts no thread, so a fork may follow."""

    def __init__(
        self,
        seed: int,
        data: DataSettings,
        training: TrainingSettings,
        owners: Sequence[str],
        holdings: Mapping[str, Holding] | None = None,
    ) -> None:
        _keep_freed_memory()
        dataset = data.load()
        validation, self._shards = deal(dataset, data, seed, owners, holdings or {})
        self.seed = seed
        self._training, self._classes = training, dataset.classes
        self._learner = learner = Learner(training, dataset)
        # Only what is dealt is kept, and that once, however many owners hold it.
        dealt = np.concatenate([shard.indices for shard in self._shards.values()])
        held = np.bincount(dealt) > 0
        self._inputs, self._rows = dataset.train.read(np.flatnonzero(held)), held.cumsum() - 1
        held_out = dataset.train.read(validation.indices)
        self._held_out = Selection(held_out, np.arange(len(held_out)), validation.labels)
        self._validation = learner.exam(held_out, validation.labels)
        test = dataset.test.read(), dataset.test.labels
        self._test, self._test_checksum = learner.exam(*test), _checksum(test)
        self._fresh = functools.lru_cache(1)(learner.fresh)  # every consumer asks in turn
        self._unpacked: WeakKeyDictionary[GlobalModel, Weights | None] = WeakKeyDictionary()
        self._twins = Twins()
        self.bits_per_sample = learner.bits_per_sample
        self.trainable = learner.layout.trainable
        self.codec = Codec(training.bits, learner.layout.parts)
        self.task = Task(
            name_of(training.model),
            self._learner.model_bytes * training.bits // 32,
            training.epochs,
            training.batch_size,
            training.learning_rate,
            training.bits,
            self.codec.scale_bytes,
        )

    def fingerprint(self) -> str:
        """Return a digest of the settings, the user's files as they are now, and the data."""
        training = self._training
        settings = self.seed, training.model_dump(exclude={"rounds"}), list(self._shards)
        digest = hashlib.sha256(repr(settings).encode())
        for spec in training.model, training.trainer, training.aggregator:
            for file in code_of(spec):
                digest.update(file.read_bytes())
        weights = self._learner.fresh(0)  # a model may load them from a file
        for array in *self._arrays(), weights:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @functools.cached_property
    def checksum(self) -> int:
        """A quick check of the data alone, the test set included."""
        return _checksum(self._arrays(), self._test_checksum)

    def warm(self) -> None:
        """Do once, before hosts are forked, what each would otherwise do in its first job."""
        self._learner.warm(self._held_out, self.task)

    def fork_twins(self) -> Twins:
        """Have other processes share the training until they are closed, if they can."""
        if self._learner.forkable:
            work = functools.partial(self._train, self.trainer("twin"))
            self._twins.fork(work, self._learner.model_bytes // 4)
        return self._twins

    def listing(self, owner: str) -> Listing:
        labels = self._shards[owner].labels
        mix = np.bincount(labels, minlength=self._classes) / len(labels)
        return Listing(0, len(labels), tuple(mix.round(4).tolist()))

    def fresh(self, purpose: str | int) -> Weights:
        return self._fresh(seeds.derive(self.seed, "model", purpose))

    def unpack(self, model: GlobalModel) -> Weights | None:
        """Return its weights, if they are sound. The winners in one process share them."""
        if model not in self._unpacked:
            self._unpacked[model] = self._unpack(model)
        return self._unpacked[model]

    def aggregator(self, purpose: str | int) -> Aggregator:
        """Return a new aggregator, for one model. It is a Combiner if it needs updates apart."""
        seed = seeds.derive(self.seed, "aggregator", purpose)
        plugin = AGGREGATOR.create(self._training.aggregator, seed)
        return guard(plugin, self.trainable, seed)

    def trainer(self, host: str) -> Trainer:
        """Return a new trainer, for its host to keep."""
        return self._learner.trainer(seeds.derive(self.seed, "trainer", host))

    def train(
        self,
        owner: str,
        trainer: Trainer,
        round: int,
        weights: Weights,
        task: Task,
        scored: bool = False,
    ) -> Local:
        """Return what an owner's training did to the weights, and if `scored` their new quality."""
        job = Job(owner, round, task, scored)
        return self._twins.do(job, weights) or self._train(trainer, job, weights)

    def rehearse(self, round: int, weights: Weights, task: Task, samples: int) -> Weights:
        """Return the update from that many validation examples, gone through as often as needed."""
        seed = seeds.derive(self.seed, "rehearsal", round, samples)
        pool, _, labels = self._held_out
        picked = np.resize(np.random.default_rng(seed).permutation(len(labels)), samples)
        examples = Selection(pool, picked, labels[picked])
        trainer = self.trainer("rehearsal")
        return self._learner.train(trainer, weights, examples, task, seed).update

    def quality(self, weights: Weights) -> float:
        return self._learner.accuracies(weights, self._validation)[0]

    def score(self, weights: Weights) -> Scored:
        @functools.cache  # so that it can be asked for what it did as a chore
        def save() -> tuple[bytes, str]:
            file = self._learner.save(weights)
            return file, hashlib.sha256(file).hexdigest()

        exams = self._test, self._validation
        accuracy, quality = self._learner.accuracies(weights, *exams, chore=save)
        file, digest = save()
        return Scored(weights, Score(quality, accuracy, digest), file)

    def _arrays(self) -> Iterator[NDArray[Any]]:
        """Yield all the data but the test set, however it is laid out for scoring."""
        yield self._inputs
        scaled = self._learner.tensors(self._held_out.pool, self._held_out.labels)
        yield from (tensor.cpu().numpy() for tensor in scaled)
        for shard in self._shards.values():
            yield from (shard.indices, shard.labels)

    def _unpack(self, model: GlobalModel) -> Weights | None:
        codec = self.codec
        scales = 0 if codec.bits == 32 else codec.scale_bytes
        if (len(model.weights), len(model.scales)) != (self.task.model_bytes, scales):
            return None
        with np.errstate(all="ignore"):
            weights = codec.unpack(model.weights, model.scales)
        return weights if np.isfinite(weights).all() else None

    def _train(self, trainer: Trainer, job: Job, weights: Weights) -> Local:
        owner, round, shard = job.owner, job.round, self._shards[job.owner]
        seed = seeds.derive(self.seed, "training", owner, round)
        examples = Selection(self._inputs, self._rows[shard.indices], shard.labels)
        scored_on = self._validation if job.scored else None
        return self._learner.train(trainer, weights, examples, job.task, seed, scored_on)


def _checksum(arrays: Iterable[NDArray[Any]], checksum: int = 0) -> int:
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _keep_freed_memory() -> None:
    """Stop glibc from handing back what a round frees, only to fault it in again in the next.

    It keeps up to twice the largest block that was ever freed, and counts blocks under 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)
