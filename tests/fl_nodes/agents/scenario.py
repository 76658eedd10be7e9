"""A small real scenario for the agents' tests."""

import functools

import numpy as np

from flowbid.scenario import loader
from flowbid.scenario.model import resolve

SCENARIO = "data={owners: 4, samples: 32, validation: 50}", "market={required_samples: 64}"
# The MLP's weights, in six tensors. At 32 bits each tensor has one scale.
SIZE = 784 * 200 + 200 + 200 * 200 + 200 + 200 * 10 + 10
TENSORS = 6


@functools.cache
def experiment_with(*changes):
    return resolve(loader.load("small", [*SCENARIO, *changes]))


@functools.cache
def factory_with(*changes):
    return experiment_with(*changes).agent_factory()


def per_tensor(value):
    """Return the same peak or factor for each tensor, as it is sent."""
    return np.full(TENSORS, value, "<f4").tobytes()


def integers(value, count=SIZE):
    return memoryview(np.full(count, value, "<i4").tobytes())


def all_of(kind, actions):
    return [action for action in actions if isinstance(action, kind)]


def one(kind, actions):
    (action,) = all_of(kind, actions)
    return action
