"""The model, and how it is trained and tested."""

from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader


class Net(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            *(nn.Conv2d(1, 8, 5, stride=2), nn.BatchNorm2d(8), nn.ReLU()),
            *(nn.Conv2d(8, 16, 3, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(400, 64), nn.ReLU(), nn.Linear(64, 10)),
        )


def train(net: Net, loader: DataLoader[Any], epochs: int, lr: float) -> float:
    """Return the mean loss."""
    optimizer = torch.optim.SGD(net.train().parameters(), lr, momentum=0.9)
    total = 0.0
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            loss: Any = nn.functional.cross_entropy(net(images / 255), labels)
            loss.backward()
            optimizer.step()
            total += loss.item()
    return total / epochs / len(loader)


@torch.no_grad()
def test(net: Net, loader: DataLoader[Any]) -> tuple[float, float]:
    """Return the mean loss and the accuracy."""
    net.eval()
    batches = [(net(images / 255), labels) for images, labels in loader]
    scores, labels = map(torch.cat, zip(*batches, strict=True))
    right = (scores.argmax(dim=1) == labels).sum().item()
    return nn.functional.cross_entropy(scores, labels).item(), right / len(labels)
