"""The slot `training.task`. The launcher reads it, so the built-in tasks import torch late."""

from fl_nodes.tasks.classification import Classification
from fl_nodes.tasks.regression import Regression
from fl_nodes.tasks.task import LearningTask
from flowbid_core.plugins import Slot

TASK = Slot[LearningTask](
    "training.task",
    ("loss", "metrics", "quality"),
    {"classification": Classification, "regression": Regression},
)
