"""The built-in training loops. The launcher checks their parameters, so torch is imported late."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from pydantic import NonNegativeFloat

from fl_nodes.aggregation.aggregators import Decay
from flowbid_core.messages import Task
from flowbid_core.plugins import Slot

if TYPE_CHECKING:
    from torch import Generator, Tensor, nn


class Trainer(Protocol):
    """The plug-in `training.trainer`. Each owner has an instance of its own."""

    def train(
        self, model: nn.Module, inputs: Tensor, labels: Tensor, task: Task, rng: Generator
    ) -> None:
        """Change `model`, which holds the global weights, in place."""


def orders(examples: int, task: Task, rng: Generator) -> Iterator[Tensor]:
    """Yield the order of the examples in each epoch."""
    import torch

    for _ in range(task.epochs):
        yield torch.randperm(examples, generator=rng)


def batch_sizes(examples: int, batch_size: int) -> list[int]:
    """Share an epoch evenly among its batches, as a small last one would take a wild step.

    No example is left alone in a batch if that can be helped.
    """
    count = math.ceil(examples / batch_size)
    if batch_size > 1:
        count = max(min(count, examples // 2), 1)
    size, longer = divmod(examples, count)
    return [size + 1] * longer + [size] * (count - longer)


def batches(labels: Tensor, task: Task, rng: Generator) -> Iterator[Tensor]:
    """Yield the indices of each batch. Every epoch has an order of its own."""
    import torch

    sizes = batch_sizes(len(labels), task.batch_size)
    for order in orders(len(labels), task, rng):
        yield from torch.split(order.to(labels.device), sizes)


def forward(model: nn.Module, batch: Tensor) -> Tensor:
    """Run the model. A lone example goes in twice, as a `squeeze()` would remove its batch axis."""
    scores: Tensor = model(batch) if len(batch) > 1 else model(batch[[0, 0]])[:1]
    return scores


class Sgd:
    """What torch.optim.SGD does, whose first use would cost over a second of imports."""

    _mu = 0.0

    def __init__(self, momentum: Decay = 0.0, weight_decay: NonNegativeFloat = 0.0) -> None:
        self._momentum, self._weight_decay = momentum, weight_decay

    def train(
        self, model: nn.Module, inputs: Tensor, labels: Tensor, task: Task, rng: Generator
    ) -> None:
        import torch

        parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        start = [p.detach().clone() for p in parameters if self._mu]
        velocity = [torch.zeros_like(p) for p in parameters if self._momentum]
        batch_norm = torch.nn.modules.batchnorm._BatchNorm
        norms = [m for m in model.modules() if isinstance(m, batch_norm) and m.training]
        for picked in batches(labels, task, rng):
            batch, answers = inputs.index_select(0, picked), labels.index_select(0, picked)
            for norm in norms:
                norm.train(len(answers) > 1)  # a lone example has no variance
            loss = torch.nn.functional.cross_entropy(forward(model, batch), answers)
            steps = list(torch.autograd.grad(loss, parameters, materialize_grads=True))
            with torch.no_grad():
                if self._weight_decay:
                    steps = [*torch._foreach_add(steps, parameters, alpha=self._weight_decay)]
                if self._mu:
                    drift = torch._foreach_sub(parameters, start)
                    steps = [*torch._foreach_add(steps, drift, alpha=self._mu)]
                if self._momentum:
                    steps = [*torch._foreach_add(steps, velocity, alpha=self._momentum)]
                    velocity = steps
                torch._foreach_sub_(parameters, steps, alpha=task.learning_rate)


class FedProx(Sgd):
    """SGD on the loss plus mu / 2 times the squared distance from the global weights."""

    def __init__(
        self,
        mu: NonNegativeFloat = 0.01,
        momentum: Decay = 0.0,
        weight_decay: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__(momentum, weight_decay)
        self._mu = mu


TRAINER = Slot[Trainer]("training.trainer", ("train",), {"sgd": Sgd, "fedprox": FedProx})
