"""Local training, which is the same for every model and trainer.

A job keeps to one thread, gets a new copy of the model, and has the global generators seeded for
it. So it gives the same bits in any process. The jobs of one process take turns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from msgspec.structs import asdict

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset, Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.tasks.task import TaskWithLoss
from fl_nodes.training.architecture import Architecture
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.inputs import Preprocessor
from fl_nodes.training.scoring import Scorer
from fl_nodes.training.trainers import changes_buffers
from fl_nodes.training.trial import try_task
from flowbid_core import randomness, seeds
from flowbid_core.errors import RunError
from flowbid_core.events import Logged
from flowbid_core.messages import Task
from flowbid_core.plugins import PluginSpec, signature_of


class LocalResult(NamedTuple):
    """What local training gives. There is a `quality` if one was asked for.

    If the trainer has counted its `samples`, they are its weight in the mean.
    """

    update: Weights
    quality: float | None = None
    logged: Sequence[Logged] = ()
    samples: int | None = None


def takes_context(trainer: Any) -> bool:
    return "context" in signature_of(trainer.train).parameters


class Learner:
    """Creating one tries the model on the data, and raises InputError if they do not fit.

    `trainers` are all that owners have, if some have their own.
    """

    def __init__(
        self, training: TrainingSettings, dataset: Dataset, trainers: Sequence[PluginSpec] = ()
    ) -> None:
        training.require_device(simulated=True)
        self._task = training.learning_task()
        self.preprocessor = Preprocessor(dataset, training.device)
        sample = self.preprocessor.sample
        with_buffers = any(map(changes_buffers, trainers or [training.trainer]))
        self.architecture = Architecture(training.model, dataset, sample.inputs, with_buffers)
        self.scorer = Scorer(self.architecture, self._task, dataset.coding)
        try_task(training, self._task, self.architecture, self.scorer, dataset, self.preprocessor)

    def train(
        self,
        trainer: Any,
        weights: Weights,
        shard: Selection,
        task: Task,
        seed: int,
        context: TrainingContext | None = None,
    ) -> Weights:
        """Return what the trainer's work on `shard` adds to `weights`."""
        rng = torch.Generator().manual_seed(seed)
        task = TaskWithLoss(**asdict(task), loss=self._task.loss)
        model = self.architecture.load(weights)
        optional = {"context": context} if takes_context(trainer) else {}
        with randomness.seeded(seeds.derive(seed, "global")):
            model.train()
            inputs, labels = self.preprocessor.tensors(shard.pool[shard.rows], shard.labels)
            inputs = self.architecture.as_taken(inputs)
            returned = trainer.train(model, inputs, labels, task, rng, **optional)
        if returned is not None and returned is not model:
            raise RunError("training.trainer: train() must change the model in place")
        return self.architecture.update(model, weights)
