"""The built-in training loops. The launcher checks their parameters, so torch is imported late."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import NonNegativeFloat

from fl_nodes.aggregation.aggregators import Decay
from fl_nodes.tasks.task import TaskWithLoss
from flowbid_core.messages import Task
from flowbid_core.plugins import Slot

if TYPE_CHECKING:
    from torch import Generator, Tensor, nn


class Trainer(Protocol):
    """The plug-in `training.trainer`. Each owner has an instance of its own."""

    def train(
        self, model: nn.Module, inputs: Tensor, labels: Tensor, task: TaskWithLoss, rng: Generator
    ) -> None:
        """Change `model`, which holds the global weights, in place."""


def batch_sizes(examples: int, batch_size: int) -> list[int]:
    """Share an epoch evenly among its batches, as a small last one would take a noisy step.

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
    for _ in range(task.epochs):
        order = torch.randperm(len(labels), generator=rng)
        yield from torch.split(order.to(labels.device), sizes)


def forward(model: nn.Module, batch: Tensor) -> Any:
    """Run the model. A lone example goes in twice, as a `squeeze()` would remove its batch axis."""
    if len(batch) > 1:
        return model(batch)
    from torch import Tensor
    from torch.utils._pytree import tree_map_only

    outputs = model(batch[[0, 0]])
    return tree_map_only(Tensor, lambda x: x[:1] if x.shape[:1] == (2,) else x, outputs)


class Sgd:
    """torch.optim's SGD, by its functional interface.

    The class torch.optim.SGD takes the same steps, but its first use imports the compiler, which
    would cost every host about a second.
    """

    changes_buffers = False
    _mu = 0.0

    def __init__(self, momentum: Decay = 0.0, weight_decay: NonNegativeFloat = 0.0) -> None:
        self._momentum = momentum
        self._weight_decay = weight_decay

    def train(
        self, model: nn.Module, inputs: Tensor, labels: Tensor, task: TaskWithLoss, rng: Generator
    ) -> None:
        import torch
        from torch.optim.sgd import sgd

        parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        global_weights = [p.detach().clone() for p in parameters] if self._mu else []
        velocities: list[Tensor | None] = [None] * len(parameters)
        batch_norm = torch.nn.modules.batchnorm._BatchNorm
        norms = [m for m in model.modules() if isinstance(m, batch_norm) and m.training]
        for picked in batches(labels, task, rng):
            for norm in norms:
                norm.train(len(picked) > 1)  # a lone example has no variance
            outputs = forward(model, inputs.index_select(0, picked))
            loss = task.loss(outputs, labels.index_select(0, picked))
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            with torch.no_grad():
                if self._mu:
                    drift = torch._foreach_sub(parameters, global_weights)
                    gradients = torch._foreach_add(gradients, drift, alpha=self._mu)
                sgd(
                    parameters,
                    list(gradients),
                    velocities,
                    lr=task.learning_rate,
                    momentum=self._momentum,
                    weight_decay=self._weight_decay,
                    dampening=0,
                    nesterov=False,
                    maximize=False,
                    foreach=inputs.is_cuda,  # on a CPU, neither this nor `fused` is faster
                )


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
