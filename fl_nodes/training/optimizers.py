"""torch.optim's SGD and Adam, by its functional interface.

Its classes take the same steps, but their first use imports the compiler, which would cost every
host about a second.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

Gradients = Sequence[Tensor | None]
"""One for each parameter, and None for one that the loss does not depend on."""


class Optimizer:
    """A 16-bit parameter is stepped as a 32-bit copy, in which small steps add up."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._weights = [p.detach().float() if p.itemsize < 4 else p for p in parameters]
        pairs = zip(parameters, self._weights, strict=True)
        self._copied = [(p, weight) for p, weight in pairs if p is not weight]
        self._foreach = parameters[0].is_cuda  # on a CPU it is no faster

    @torch.no_grad()
    def step(self, gradients: Gradients) -> None:
        if self._copied:
            pairs = zip(gradients, self._weights, strict=True)
            gradients = [g if g is None else g.to(weight.dtype) for g, weight in pairs]
        self._step(gradients)
        for parameter, weight in self._copied:
            parameter.copy_(weight)

    def _step(self, gradients: Gradients) -> None:
        raise NotImplementedError


class SgdOptimizer(Optimizer):
    """`mu` weighs FedProx's pull towards the first weights."""

    def __init__(
        self,
        parameters: Sequence[Tensor],
        learning_rate: float,
        momentum: float,
        weight_decay: float,
        mu: float,
    ) -> None:
        super().__init__(parameters)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._weight_decay = weight_decay
        self._mu = mu
        self._first = [weight.detach().clone() for weight in self._weights] if mu else []
        self._velocities: list[Tensor | None] = [None] * len(parameters)

    def _step(self, gradients: Gradients) -> None:
        steps = [self._zero(i) if g is None else g for i, g in enumerate(gradients)]
        if self._weight_decay or self._mu:  # they move every row, so nothing stays sparse
            steps = [step.to_dense() for step in steps]
        if self._mu:
            drift = torch._foreach_sub(self._weights, self._first)
            steps = list(torch._foreach_add(steps, drift, alpha=self._mu))
        sgd(
            self._weights,
            steps,
            self._velocities,
            lr=self._learning_rate,
            momentum=self._momentum,
            weight_decay=self._weight_decay,
            dampening=0,
            nesterov=False,
            maximize=False,
            foreach=self._foreach,
        )

    def _zero(self, index: int) -> Tensor:
        """A sparse velocity takes only a sparse gradient."""
        velocity = self._velocities[index]
        return torch.zeros_like(self._weights[index] if velocity is None else velocity)


class AdamOptimizer(Optimizer):
    """With `is_decoupled` it is AdamW. A sparse gradient counts as the dense one that it equals."""

    def __init__(
        self,
        parameters: Sequence[Tensor],
        learning_rate: float,
        betas: tuple[float, float],
        eps: float,
        weight_decay: float,
        is_decoupled: bool,
    ) -> None:
        super().__init__(parameters)
        self._learning_rate = learning_rate
        self._betas = betas
        self._eps = eps
        self._weight_decay = weight_decay
        self._is_decoupled = is_decoupled
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._counts = [torch.zeros(()) for _ in self._weights]

    def _step(self, gradients: Gradients) -> None:
        used = {i: g.to_dense() for i, g in enumerate(gradients) if g is not None}
        adam(
            params=[self._weights[i] for i in used],
            grads=list(used.values()),
            exp_avgs=[self._means[i] for i in used],
            exp_avg_sqs=[self._squares[i] for i in used],
            max_exp_avg_sqs=[],
            state_steps=[self._counts[i] for i in used],
            lr=self._learning_rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            eps=self._eps,
            weight_decay=self._weight_decay,
            decoupled_weight_decay=self._is_decoupled,
            amsgrad=False,
            maximize=False,
            foreach=self._foreach,
        )
