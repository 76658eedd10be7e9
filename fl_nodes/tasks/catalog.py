"""The slot `training.task`. The launcher reads it, so the built-in tasks import torch late."""

from typing import get_args

from fl_nodes.datasets.labels import LabelKind
from fl_nodes.specs import name_of
from fl_nodes.tasks.classification import Classification
from fl_nodes.tasks.language import LanguageModel
from fl_nodes.tasks.regression import Regression
from fl_nodes.tasks.task import LearningTask
from flowbid_core.errors import InputError
from flowbid_core.events import Metric
from flowbid_core.plugins import PluginSpec, Slot


class TaskSlot(Slot[LearningTask]):
    def create(self, spec: PluginSpec, seed: int = 0) -> LearningTask:
        task = super().create(spec, seed)
        name, kinds = name_of(spec), get_args(LabelKind)
        if getattr(task, "labels", None) not in kinds:
            raise InputError(f"{self.key}: {name}.labels must be one of {', '.join(kinds)}")
        metric = getattr(task, "metric", None)
        if not isinstance(metric, Metric) or metric.better not in ("higher", "lower"):
            raise InputError(
                f'{self.key}: {name}.metric must be a Metric, such as Metric("mae", better="lower")'
            )
        return task


TASK = TaskSlot(
    "training.task",
    ("loss", "metrics", "quality"),
    {"classification": Classification, "regression": Regression, "language-model": LanguageModel},
)
