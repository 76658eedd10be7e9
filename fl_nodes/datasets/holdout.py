"""A test set for data that comes without one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.clients import Clients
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
