"""What runs on hosts: data, models, training, aggregation, and the owner and consumer agents.

The names here are the ones that a workload's plug-ins need.
"""

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset, Examples
from fl_nodes.schedules import Progress
from fl_nodes.tasks.classification import Classification
from fl_nodes.tasks.regression import Regression
from fl_nodes.training.context import TrainingContext
from flowbid_core.events import Metric
from flowbid_core.messages import Task

__all__ = [
    "Classification",
    "Dataset",
    "Examples",
    "Metric",
    "Progress",
    "Regression",
    "Task",
    "TrainingContext",
    "Weights",
]
