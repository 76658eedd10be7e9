"""A training loop of your own, which hands the work to a Flower client. Needs flwr.

flowbid run small --simulate --set training.trainer=examples/flower_client.py:FlowerTrainer
"""

from typing import Any

import torch
from flwr.client import NumPyClient
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from fl_nodes import Task


def get_weights(model: nn.Module) -> list[Any]:
    return [tensor.cpu().numpy() for tensor in model.state_dict().values()]


def set_weights(model: nn.Module, arrays: list[Any]) -> None:
    model.load_state_dict(dict(zip(model.state_dict(), map(torch.tensor, arrays), strict=True)))


class Client(NumPyClient):  # type: ignore[misc]
    """Put your own client here. It needs to know nothing of flowbid."""

    def __init__(self, model: nn.Module, loader: DataLoader[Any]) -> None:
        self.model, self.loader = model, loader

    def fit(self, parameters: list[Any], config: Any) -> tuple[list[Any], int, dict[str, Any]]:
        set_weights(self.model, parameters)
        optimizer = torch.optim.SGD(self.model.parameters(), config["lr"], momentum=0.5)
        for _ in range(config["epochs"]):
            for inputs, labels in self.loader:
                optimizer.zero_grad()
                torch.autograd.backward(nn.functional.cross_entropy(self.model(inputs), labels))
                optimizer.step()
        return get_weights(self.model), sum(len(labels) for _, labels in self.loader), {}


class FlowerTrainer:
    def train(self, model: nn.Module, inputs: Tensor, labels: Tensor, task: Task, rng: Any) -> None:
        loader = DataLoader(TensorDataset(inputs, labels), task.batch_size, shuffle=True)
        config = {"epochs": task.epochs, "lr": task.learning_rate}
        trained, _, _ = Client(model, loader).fit(get_weights(model), config)
        set_weights(model, trained)
