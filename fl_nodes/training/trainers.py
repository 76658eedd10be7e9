"""The built-in training loops. The launcher checks their parameters, so torch is imported late."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from pydantic import NonNegativeFloat, PositiveFloat

from fl_nodes.aggregation.aggregators import Decay
from fl_nodes.flower.trainer import FlowerTrainer
from fl_nodes.standalone.trainer import StandaloneTrainer
from fl_nodes.tasks.task import TaskWithLoss
from flowbid_core.errors import InputError
from flowbid_core.messages import Task
from flowbid_core.plugins import PluginSpec, Slot

if TYPE_CHECKING:
    from torch import Generator, Tensor, nn

    from fl_nodes.training.optimizers import Optimizer


class Trainer(Protocol):
    """The plug-in `training.trainer`. Each owner has an instance of its own.

    Its class may have `default_learning_rate`, and `changes_buffers = False` if it leaves a model's
    buffers to the model.
    """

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
    if len(batch) > 1 or getattr(model, "micro_batch", None):  # such a model takes any number
        return model(batch)
    from torch import Tensor
    from torch.utils._pytree import tree_map_only

    outputs = model(batch[[0, 0]])
    return tree_map_only(Tensor, lambda x: x[:1] if x.shape[:1] == (2,) else x, outputs)


def _accumulated(
    model: nn.Module,
    parameters: list[Tensor],
    inputs: Tensor,
    labels: Tensor,
    task: TaskWithLoss,
    at_once: int,
) -> list[Tensor | None]:
    """Return a batch's gradients, with only a few of its examples in memory at once."""
    import torch

    model.zero_grad()
    for x, y in zip(torch.split(inputs, at_once), torch.split(labels, at_once), strict=True):
        torch.autograd.backward(task.loss(model(x), y) * len(y) / len(labels))
    return [parameter.grad for parameter in parameters]


class _MiniBatches:
    """The loop of all built-in trainers, which differ in their optimizer."""

    changes_buffers = False

    def train(
        self, model: nn.Module, inputs: Tensor, labels: Tensor, task: TaskWithLoss, rng: Generator
    ) -> None:
        import torch

        parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        optimizer = self._optimizer(parameters, task.learning_rate)
        batch_norm = torch.nn.modules.batchnorm._BatchNorm
        norms = [m for m in model.modules() if isinstance(m, batch_norm) and m.training]
        micro_batch = getattr(model, "micro_batch", None)
        for picked in batches(labels, task, rng):
            for norm in norms:
                norm.train(len(picked) > 1)  # a lone example has no variance
            x, y = inputs.index_select(0, picked), labels.index_select(0, picked)
            if micro_batch:
                optimizer.step(_accumulated(model, parameters, x, y, task, micro_batch))
            else:
                loss = task.loss(forward(model, x), y)
                optimizer.step(torch.autograd.grad(loss, parameters, allow_unused=True))

    def _optimizer(self, parameters: list[Tensor], learning_rate: float) -> Optimizer:
        raise NotImplementedError


class Sgd(_MiniBatches):
    _mu = 0.0

    def __init__(self, momentum: Decay = 0.0, weight_decay: NonNegativeFloat = 0.0) -> None:
        self._momentum = momentum
        self._weight_decay = weight_decay

    def _optimizer(self, parameters: list[Tensor], learning_rate: float) -> Optimizer:
        from fl_nodes.training.optimizers import SgdOptimizer

        return SgdOptimizer(parameters, learning_rate, self._momentum, self._weight_decay, self._mu)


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


class Adam(_MiniBatches):
    default_learning_rate = 0.001
    _is_decoupled = False

    def __init__(
        self,
        beta1: Decay = 0.9,
        beta2: Decay = 0.999,
        eps: PositiveFloat = 1e-8,
        weight_decay: NonNegativeFloat = 0.0,
    ) -> None:
        self._betas = beta1, beta2
        self._eps = eps
        self._weight_decay = weight_decay

    def _optimizer(self, parameters: list[Tensor], learning_rate: float) -> Optimizer:
        from fl_nodes.training.optimizers import AdamOptimizer

        return AdamOptimizer(
            parameters,
            learning_rate,
            self._betas,
            self._eps,
            self._weight_decay,
            self._is_decoupled,
        )


class AdamW(Adam):
    """Adam whose weight decay is apart from the gradient."""

    _is_decoupled = True

    def __init__(
        self,
        beta1: Decay = 0.9,
        beta2: Decay = 0.999,
        eps: PositiveFloat = 1e-8,
        weight_decay: NonNegativeFloat = 0.01,
    ) -> None:
        super().__init__(beta1, beta2, eps, weight_decay)


TRAINER = Slot[Trainer | StandaloneTrainer](
    "training.trainer",
    ("train",),
    {"sgd": Sgd, "fedprox": FedProx, "adam": Adam, "adamw": AdamW, "flower": FlowerTrainer},
)


def default_learning_rate(trainer: PluginSpec) -> float:
    rate = TRAINER.attribute(trainer, "default_learning_rate", 0.1)
    if not (isinstance(rate, int | float) and 0 < rate < math.inf):
        raise InputError(f"training.trainer: default_learning_rate must be above 0, not {rate!r}")
    return float(rate)


def changes_buffers(trainer: PluginSpec) -> bool:
    return bool(TRAINER.attribute(trainer, "changes_buffers", True))
