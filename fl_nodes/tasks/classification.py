"""Classification: a model returns a score for each class, or one logit for two classes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.labels import LabelKind
from fl_nodes.tasks.outputs import main_output
from flowbid_core.events import ACCURACY

if TYPE_CHECKING:
    from torch import Tensor


class Classification:
    labels: LabelKind = "classes"
    metric = ACCURACY

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        from torch.nn.functional import cross_entropy

        return cross_entropy(class_scores(outputs), labels)

    def metrics(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        predicted = class_scores(outputs).max(dim=1).indices  # argmax is far slower across rows
        return {
            "accuracy": int((predicted == labels).sum()) / len(labels),
            "loss": float(self.loss(outputs, labels)),
            "macro_f1": macro_f1(predicted.numpy(), labels.numpy()),
        }

    def quality(self, metrics: Mapping[str, float]) -> float:
        return metrics["accuracy"]


def class_scores(outputs: Any) -> Tensor:
    """Return a score for each class. A lone logit is the second class's, and the first has 0."""
    from torch.nn.functional import pad

    scores = main_output(outputs)
    return pad(scores.reshape(-1, 1), (1, 0)) if scores.shape[1:] in ((), (1,)) else scores


def macro_f1(predicted: NDArray[np.int64], labels: NDArray[np.int64]) -> float:
    """Return the mean F1 of the classes that occur or are predicted."""
    both = np.bincount(np.concatenate([predicted, labels]))
    right = np.bincount(labels[predicted == labels], minlength=len(both))
    return float(np.mean(2 * right[both > 0] / both[both > 0]))
