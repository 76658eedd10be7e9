"""BR-FedBidder's multi-task network (Tang, Yu, Li and Li, §4.3).

It is trained with torch and read with numpy, which is many times quicker for one request.
"""

import itertools
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bidding.bidders.encoding import Encoding
from bidding.bidders.features import Features
from bidding.bidders.history import Floats, History

_HIDDEN = 32, 16
_STEPS = 150
_BATCH = 4096
_SCORES = 500_000
"""The most price scores in one step, which limits a batch of distinct requests."""
_LEARNING_RATE = 0.03
_DECAY = 20.0
_NUMBER_DECAY = 50.0
"""Higher, since every row pulls on a number's weights, and only one owner's rows on a flag's."""
_UTILITY_WEIGHT = 10.0
"""The paper's w_ue, for standardised utility. The other two losses weigh one."""
_RANKS = 64
_TINY = 1e-12

Layers = list[tuple[Tensor, Tensor]]


def shared_representation(layers: Layers, q: Tensor) -> Tensor:
    """Eq. 19: the hidden layers that all three tasks share."""
    for weight, bias in layers:
        q = torch.tanh(torch.addmm(bias, q, weight))
    return q


def utility_loss(s: Tensor, y: Tensor) -> Tensor:
    """Eq. 20, over the wins."""
    return ((y - s) ** 2).sum() / 2


def price_loss(p_of_price: Tensor) -> Tensor:
    """Eq. 21, over the wins."""
    return -torch.log(p_of_price + _TINY).sum()


def win_probabilities(p: Tensor) -> Tensor:
    """Eq. 22: P(z < b) for every b from zero to one past the dearest price."""
    return torch.nn.functional.pad(p.cumsum(dim=1), (1, 0))


def win_loss(w: Tensor, won: Tensor) -> Tensor:
    """Eq. 23: cross-entropy, over wins and losses."""
    return -torch.log(torch.where(won, w, 1 - w).clamp(min=_TINY)).sum()


class Network:
    """Trained as it is made. With `winners_only`, Eq. 23 runs over the won rows alone."""

    def __init__(
        self, history: History, max_bid: int, winners_only: bool, rng: np.random.Generator
    ) -> None:
        torch.set_num_threads(1)
        history = _with_estimate_as_feature(history)
        self._encoding = Encoding(history)
        self._vectors, self._which = self._encoding.of_all(history)
        y = history.utility[history.won]
        self._centre, self._spread = (float(y.mean()), float(y.std())) if len(y) else (0.5, 0.0)
        layers = self._train(history, max_bid, winners_only, rng)
        *self._shared, self._heads = [
            (weight.detach().double().numpy(), bias.detach().double().numpy())
            for weight, bias in layers
        ]
        if len(y):  # Batches leave the level of a rare utility noisy, and Eq. 20 gives it exactly.
            self._centre += float((y - self.utilities()[history.won]).mean())

    def utility(self, features: Features) -> float:
        return float(self._utility(self._encoding.of(features)))

    def utilities(self) -> Floats:
        """Return s for each row of the history."""
        return self._utility(self._vectors)[self._which]

    def price_laws(self, rows: NDArray[np.int64]) -> Floats:
        """Return p(z|q) for these rows of the history."""
        weight, bias = self._heads
        scores = self._hidden(self._vectors[self._which[rows]]) @ weight[:, 1:] + bias[1:]
        return torch.softmax(torch.from_numpy(scores), dim=1).numpy()

    def _hidden(self, q: Floats) -> Floats:
        for weight, bias in self._shared:
            q = np.tanh(q @ weight + bias)
        return q

    def _utility(self, q: Floats) -> Floats:
        weight, bias = self._heads
        standard = self._hidden(q) @ weight[:, 0] + bias[0]
        s: Floats = np.maximum(self._centre + self._spread * standard, 0)
        return s

    def _train(
        self, history: History, max_bid: int, winners_only: bool, rng: np.random.Generator
    ) -> Layers:
        # The last layer holds both heads: utility, then a score for each price.
        widths = self._encoding.width, *_HIDDEN, 1 + max_bid + 1
        weights = _Weights(widths, self._encoding.numbers, rng)
        won = history.won
        y = (history.utility - self._centre) / (self._spread or 1)
        price = np.nan_to_num(history.price).clip(0, max_bid).astype(np.int64)
        # A tie can be won, so a win shows only that z < b + 1.
        bid = None if history.bid is None else history.bid.clip(0, max_bid).astype(np.int64) + won
        vectors = torch.tensor(self._vectors, dtype=torch.float32)
        room = _SCORES // (max_bid + 1)
        batch = min(len(history), _BATCH, room if len(vectors) > room else _BATCH)
        for step in range(_STEPS if batch else 0):
            if not step or batch < len(history):
                rows = rng.choice(len(history), batch, replace=False)
                distinct, which = np.unique(self._which[rows], return_inverse=True)
                q = vectors[torch.from_numpy(distinct)]
                wins, winner = rows[won[rows]], which[won[rows]]
            *shared, (weight, bias) = weights.layers()
            heads = torch.addmm(bias, shared_representation(shared, q), weight)
            p = torch.softmax(heads[:, 1:], dim=1)
            loss = _UTILITY_WEIGHT * utility_loss(heads[winner, 0], torch.from_numpy(y[wins]))
            loss += price_loss(p[winner, price[wins]])
            if bid is not None:
                counted, requests = (wins, winner) if winners_only else (rows, which)
                w = win_probabilities(p)[requests, bid[counted]]
                loss += win_loss(w, torch.from_numpy(won[counted]))
            weights.descend(loss * (len(history) / batch), step)
        return weights.layers()


class _Weights:
    """Every layer in one vector, under Adam: by hand, since importing torch.optim takes seconds."""

    def __init__(self, widths: tuple[int, ...], numbers: int, rng: np.random.Generator) -> None:
        self._shapes = list(itertools.pairwise(widths))
        start, decay = [], []
        for inputs, outputs in self._shapes:
            start += [rng.normal(0, 0.5 / np.sqrt(inputs + 1), inputs * outputs), np.zeros(outputs)]
            decay += [np.full(inputs * outputs, _DECAY), np.zeros(outputs)]
        decay[0][: numbers * widths[1]] = _NUMBER_DECAY
        self._sizes = [len(part) for part in start]
        self._flat = torch.tensor(np.concatenate(start), dtype=torch.float32, requires_grad=True)
        self._decay = torch.tensor(np.concatenate(decay), dtype=torch.float32)
        self._mean, self._square = torch.zeros(2, len(self._flat))

    def layers(self) -> Layers:
        parts = torch.split(self._flat, self._sizes)
        return [
            (weight.view(shape), bias)
            for shape, weight, bias in zip(self._shapes, parts[::2], parts[1::2], strict=True)
        ]

    def descend(self, loss: Tensor, step: int) -> None:
        (gradient,) = torch.autograd.grad(loss, self._flat)
        with torch.no_grad():
            gradient += self._decay * self._flat
            self._mean.lerp_(gradient, 0.1 / (1 - 0.9 ** (step + 1)))
            self._square.lerp_(gradient**2, 0.05 / (1 - 0.95 ** (step + 1)))
            rate = _LEARNING_RATE * min(1, 3 * (1 - step / _STEPS))
            self._flat -= rate * self._mean / (self._square.sqrt() + 1e-8)


def _with_estimate_as_feature(history: History) -> History:
    """Prices rise with a given estimate. Its rank is used, in steps, so that rows share vectors."""
    if history.estimate is None or not len(history):
        return history
    steps = np.quantile(history.estimate, np.linspace(0, 1, _RANKS))
    rank = np.searchsorted(steps, history.estimate).astype(float)
    return replace(history, features=history.features | {"estimate": rank})
