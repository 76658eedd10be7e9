"""Local training, which is the same for every model and trainer.

A job keeps to one thread, gets a new copy of the model, and has the global generators seeded for
it. So it gives the same bits in any process. The jobs of one process take turns.
"""

from typing import Any, NamedTuple

import torch
from msgspec.structs import asdict

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset, Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.tasks.task import TaskWithLoss
from fl_nodes.training.architecture import Architecture
from fl_nodes.training.inputs import Preprocessor
from fl_nodes.training.scoring import Scorer
from fl_nodes.training.trainers import TRAINER
from fl_nodes.training.trial import try_task
from flowbid_core import randomness, seeds
from flowbid_core.errors import RunError
from flowbid_core.messages import Task


class LocalResult(NamedTuple):
    """What local training gives. There is a `quality` if one was asked for."""

    update: Weights
    quality: float | None


class Learner:
    """Creating one tries the model on the data, and raises InputError if they do not fit."""

    def __init__(self, training: TrainingSettings, dataset: Dataset) -> None:
        training.require_device(simulated=True)
        self._task = training.learning_task()
        self.preprocessor = Preprocessor(dataset, training.device)
        sample = self.preprocessor.sample
        with_buffers = TRAINER.attribute(training.trainer, "changes_buffers", True)
        self.architecture = Architecture(training.model, dataset, sample.inputs, with_buffers)
        self.scorer = Scorer(self.architecture, self._task, dataset.coding)
        try_task(training, self._task, self.architecture, self.scorer, dataset, self.preprocessor)

    def train(
        self, trainer: Any, weights: Weights, shard: Selection, task: Task, seed: int
    ) -> Weights:
        """Return what the trainer's work on `shard` adds to `weights`."""
        rng = torch.Generator().manual_seed(seed)
        task = TaskWithLoss(**asdict(task), loss=self._task.loss)
        model = self.architecture.load(weights)
        with randomness.seeded(seeds.derive(seed, "global")):
            model.train()
            inputs, labels = self.preprocessor.tensors(shard.pool[shard.rows], shard.labels)
            returned = trainer.train(model, self.architecture.as_taken(inputs), labels, task, rng)
        if returned is not None and returned is not model:
            raise RunError("training.trainer: train() must change the model in place")
        return self.architecture.update(model, weights)
