"""A test set for data that comes without one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.clients import Clients
from fl_nodes.datasets.dataset import Examples
from flowbid_core.errors import InputError

TEST_SHARE = 0.2


def held_out(count: int, share: float, owners: NDArray[Any] | None = None) -> NDArray[np.bool_]:
    """Return which examples are for testing, whatever the seed.

    Each client gives the same share, so that the test set has the clients' mix, but keeps one.
    """
    clients = np.zeros(count, np.int64) if owners is None else Clients.named(owners).of
    order = np.lexsort((np.random.default_rng(0).permutation(count), clients))
    is_test = np.zeros(count, np.bool_)
    is_test[order] = np.diff(np.floor(np.arange(count + 1) * share + 0.5)) > 0
    _, firsts = np.unique(clients, return_index=True)
    is_test[firsts[np.bincount(clients, ~is_test) == 0]] = False
    if not is_test.any():
        whose = "" if owners is None else f" of {len(firsts):,} real clients"
        raise InputError(f"data.dataset: {count:,} examples{whose} leave none for testing")
    return is_test


def with_test_set(examples: Examples) -> tuple[Examples, Examples]:
    """Return the examples for training, and those for testing."""
    inputs, labels, owners = np.asarray(examples.inputs), examples.labels, examples.owners
    test = held_out(len(labels), TEST_SHARE, owners)
    train = Examples(inputs[~test], labels[~test], None if owners is None else owners[~test])
    return train, Examples(inputs[test], labels[test])
