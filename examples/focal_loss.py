"""A task of your own: the focal loss of Lin et al. (2017), judged by the worst class's recall.

flowbid run small --simulate --set training.task=examples/focal_loss.py:Focal
"""

from collections.abc import Mapping

from torch import Tensor
from torch.nn.functional import cross_entropy

from fl_nodes import Metric


class Focal:
    labels = "classes"
    metric = Metric("worst_recall", better="higher")

    def __init__(self, gamma: float = 2.0) -> None:
        self.gamma = gamma

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        losses = cross_entropy(outputs, labels, reduction="none")
        return ((1 - (-losses).exp()) ** self.gamma * losses).mean()

    def metrics(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        right = (outputs.argmax(dim=1) == labels).float()
        recalls = [float(right[labels == label].mean()) for label in set(labels.tolist())]
        return {"worst_recall": min(recalls), "mean_recall": sum(recalls) / len(recalls)}

    def quality(self, metrics: Mapping[str, float]) -> float:
        return metrics["mean_recall"]
