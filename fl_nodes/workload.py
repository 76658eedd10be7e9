"""The workload of a scenario's own data set, model and task."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from bidding.reverse.messages import Bid
from bidding.reverse.strategy import task_of
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.settings import DataSettings, Holding, TrainingSettings
from fl_nodes.specs import name_of
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.data import PartitionedData
from fl_nodes.training.learner import Learner, LocalResult, takes_context
from fl_nodes.training.trainers import TRAINER, default_learning_rate
from flowbid_core import seeds
from flowbid_core.events import OwnerData
from flowbid_core.messages import Listing, Task
from flowbid_core.plugins import PluginSpec

_REFERENCE = "rehearsal"  # a stream of randomness, so results depend on this name


class Workload(BaseWorkload):
    def __init__(
        self,
        seed: int,
        data: DataSettings,
        training: TrainingSettings,
        owners: Sequence[str],
        holdings: Mapping[str, Holding] | None = None,
        trainers: Mapping[str, PluginSpec] | None = None,
    ) -> None:
        super().__init__(seed, training, owners, trainers or {})
        dataset = data.load().encoded(training.learning_task().labels)
        self._learner = Learner(training, dataset, self._distinct_trainers)
        self._architecture = self._learner.architecture
        self._scorer = self._learner.scorer
        preprocessor = self._learner.preprocessor
        self.data = PartitionedData(dataset, data, seed, owners, holdings or {}, preprocessor)
        self.class_names = tuple(map(str, dataset.coding.classes))
        self.bits_per_sample = preprocessor.bits_per_sample
        self.trainable = self._architecture.layout.trainable
        self._describe(name_of(training.model), self._architecture.layout.parts, training.epochs)

    @property
    def checksum(self) -> int:
        return self.data.checksum ^ self._architecture.frozen.checksum

    def warm(self) -> None:
        self._scorer.quality(self._architecture.fresh(0), self.data.validation[:1])
        super().warm()

    def listing(self, owner: str) -> Listing:
        return self.data.listing(owner)

    def owner_data(self, owner: str, group: str) -> OwnerData:
        shard = self.data.shards[owner]
        classes, counts = self.data.true_classes(owner)
        return OwnerData(
            group=group,
            samples=len(shard.indices),
            client=shard.client,
            noise=float(shard.noise),
            classes=classes,
            counts=counts,
        )

    def reference_update(self, bid: Bid, round: int, weights: Weights, samples: int) -> Weights:
        """The examples are those of the validation set."""
        seed = seeds.derive(self.seed, _REFERENCE, round, samples)
        examples = self.data.validation_sample(samples, seed)
        context = TrainingContext(seed, bid.owner, round, attributes=dict(bid.attributes))
        trainer, task = self._reference_trainer(bid.owner), task_of(bid, self.task)
        task = self._task_of(bid.owner, task)
        return self._learner.train(trainer, weights, examples, task, seed, context)

    def work_of(self, bid: Bid) -> Hashable:
        if takes_context(self._reference_trainer(bid.owner)):
            return bid.owner
        return repr(self._trainers[bid.owner]), task_of(bid, self.task)

    def loss(self, weights: Weights, owner: str | None) -> float:
        examples = self.data.validation
        if owner:
            shard = self.data.shard(owner)
            inputs = shard.pool[shard.rows]
            examples = self._learner.preprocessor.evaluation_set(inputs, shard.labels)
        return self._scorer.root_mean_squared_loss(weights, examples)

    def _task_of(self, owner: str, task: Task) -> Task:
        """Unless the scenario sets a learning rate, a group's own trainer has its own."""
        if self._training.learning_rate or self._trainers[owner] == self._training.trainer:
            return task
        return replace(task, learning_rate=default_learning_rate(self._trainers[owner]))

    def _reference_trainer(self, owner: str) -> Any:
        return self._create(self._trainers[owner], seeds.derive(self.seed, "trainer", _REFERENCE))

    def _create(self, spec: PluginSpec, seed: int) -> Any:
        return TRAINER.create(spec, seed)

    def _contents(self) -> Iterator[NDArray[Any]]:
        yield from self.data.arrays()
        yield self._architecture.fresh(0)  # a model may load its weights from a file
        yield np.array([repr(self._architecture.frozen.checksum)], bytes)

    def _draw(self, seed: int) -> Weights:
        return self._architecture.fresh(seed)

    def _train(
        self, trainer: Any, weights: Weights, task: Task, context: TrainingContext
    ) -> LocalResult:
        shard, task = self.data.shard(context.owner), self._task_of(context.owner, task)
        return LocalResult(
            self._learner.train(trainer, weights, shard, task, context.seed, context)
        )

    def _validation_metrics(self, weights: Weights) -> Mapping[str, float]:
        return self._scorer.metrics(weights, self.data.validation)

    def _test_metrics(self, weights: Weights) -> Mapping[str, float]:
        return self._scorer.metrics(weights, self.data.test)

    def _quality_of(self, metrics: Mapping[str, float]) -> float:
        return self._scorer.quality_of(metrics)

    def _save(self, weights: Weights) -> bytes:
        return self._architecture.save(weights)
