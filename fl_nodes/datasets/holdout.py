"""A test set for data that comes without one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.clients import Clients
from flowbid_core.errors import InputError

TEST_SHARE = 0.2


def held_out(count: int, share: float, owners: NDArray[Any] | None = None) -> NDArray[np.bool_]:
    """Return which examples are for testing, whatever the seed. Each client keeps one to train."""
    order = np.random.default_rng(0).permutation(count)
    kept = 1
    if owners is not None:
        clients = Clients.named(owners)
        order, kept = clients.with_one_of_each_last(order), len(clients.names)
    if count <= kept:
        whose = "" if owners is None else f" of {kept:,} real clients"
        raise InputError(f"data.dataset: {count:,} examples{whose} leave none for testing")
    is_test = np.zeros(count, np.bool_)
    is_test[order[: min(max(round(share * count), 1), count - kept)]] = True
    return is_test
