"""The built-in aggregators: how a consumer turns a round's updates into its next weights."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from flowbid_core import randomness, seeds
from flowbid_core.errors import RunError
from flowbid_core.plugins import Slot

Weights = NDArray[np.float32]
Decay = Annotated[float, Field(ge=0, lt=1)]


class Aggregator(Protocol):
    """The plug-in `training.aggregator`. An instance serves one model, and may keep state."""

    def step(self, weights: Weights, mean_update: Weights) -> Weights: ...


@runtime_checkable
class Combiner(Aggregator, Protocol):
    """An aggregator that takes the mean in its own way, and so needs each update apart."""

    def combine(self, updates: Mapping[str, Weights], samples: Mapping[str, int]) -> Weights: ...


class FedAvg:
    def step(self, weights: Weights, mean_update: Weights) -> Weights:
        return weights + mean_update


class FedAvgM:
    """Server momentum."""

    def __init__(self, momentum: Decay = 0.9, learning_rate: PositiveFloat = 1.0) -> None:
        self._momentum = momentum
        self._learning_rate = learning_rate
        self._velocity: Any = 0.0

    def step(self, weights: Weights, mean_update: Weights) -> Weights:
        self._velocity = self._momentum * self._velocity + mean_update
        return np.asarray(weights + self._learning_rate * self._velocity)


class FedAdam:
    """Adam at the server, without correction of its bias."""

    def __init__(
        self,
        learning_rate: PositiveFloat = 0.01,
        beta1: Decay = 0.9,
        beta2: Decay = 0.99,
        tau: PositiveFloat = 1e-3,
    ) -> None:
        self._learning_rate = learning_rate
        self._beta1 = beta1
        self._beta2 = beta2
        self._tau = tau
        self._first: Any = 0.0
        self._second: Any = 0.0

    def step(self, weights: Weights, mean_update: Weights) -> Weights:
        self._first = self._beta1 * self._first + (1 - self._beta1) * mean_update
        self._second = self._beta2 * self._second + (1 - self._beta2) * mean_update**2
        direction = self._first / (np.sqrt(self._second) + self._tau)
        return np.asarray(weights + self._learning_rate * direction)


class Median(FedAvg):
    """Each weight's median. Every owner counts once, whatever samples it claims."""

    def combine(self, updates: Mapping[str, Weights], samples: Mapping[str, int]) -> Weights:
        return _mean_of_middle(updates, cut=(len(updates) - 1) // 2)


class TrimmedMean(FedAvg):
    """Each weight's mean, without the share `trim` of the owners at either end."""

    def __init__(self, trim: Annotated[float, Field(ge=0, lt=0.5)] = 0.2) -> None:
        self._trim = trim

    def combine(self, updates: Mapping[str, Weights], samples: Mapping[str, int]) -> Weights:
        return _mean_of_middle(updates, cut=int(round(self._trim * len(updates), 12)))


def _mean_of_middle(updates: Mapping[str, Weights], cut: int) -> Weights:
    ranked = np.stack(list(updates.values()))
    ranked.sort(axis=0)
    return np.asarray(ranked[cut : len(ranked) - cut].mean(axis=0))


AGGREGATOR = Slot[Aggregator](
    "training.aggregator",
    ("step",),
    {
        "fedavg": FedAvg,
        "fedavgm": FedAvgM,
        "fedadam": FedAdam,
        "median": Median,
        "trimmed-mean": TrimmedMean,
    },
)


def guard(plugin: Aggregator, trainable: int, seed: int) -> Aggregator:
    """Return `plugin` with its answers checked, and its work kept to the first weights.

    The others are statistics, such as a variance, which momentum would carry below zero, and which
    would dominate any norm of an update.
    """
    if isinstance(plugin, Combiner):
        return _GuardedCombiner(plugin, trainable, seed)
    return _Guarded(plugin, trainable, seed)


class _Guarded:
    def __init__(self, plugin: Any, trainable: int, seed: int) -> None:
        self._seed = seed
        self._plugin = plugin
        self._trainable = trainable

    def step(self, weights: Weights, mean_update: Weights) -> Weights:
        cut = self._trainable
        with self._seeded():
            stepped = self._plugin.step(weights[:cut].copy(), mean_update[:cut])
        statistics = weights[cut:] + mean_update[cut:]
        return np.concatenate([self._checked("step", stepped, cut), statistics], dtype=np.float32)

    def _seeded(self) -> AbstractContextManager[None]:
        self._seed = seeds.derive(self._seed, "next")
        return randomness.seeded(self._seed)

    def _checked(self, method: str, answer: object, length: int) -> Weights:
        source = f"training.aggregator: {type(self._plugin).__name__}.{method}()"
        if not isinstance(answer, np.ndarray) or answer.shape != (length,):
            raise RunError(f"{source} must return a flat array of {length:,} numbers")
        weights = answer.astype(np.float32, copy=False)
        if not np.isfinite(weights).all():
            raise RunError(f"{source} returned numbers that are not finite")
        return weights


class _GuardedCombiner(_Guarded):
    def combine(self, updates: Mapping[str, Weights], samples: Mapping[str, int]) -> Weights:
        """There must be at least one update. The plug-in gets them in one order, so it repeats."""
        cut = self._trainable
        ordered = {owner: updates[owner][:cut] for owner in sorted(updates)}
        with self._seeded():
            combined = self._plugin.combine(ordered, {owner: samples[owner] for owner in ordered})
        statistics = Median().combine({o: update[cut:] for o, update in updates.items()}, samples)
        return np.concatenate([self._checked("combine", combined, cut), statistics])
