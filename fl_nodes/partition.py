"""Dealing the training set out: a public validation set, then a private shard for each owner."""

from collections.abc import Sequence

import numpy as np

from fl_nodes.datasets import CLASSES, Examples
from fl_nodes.settings import DataSettings
from flowbid_core import seeds


def partition(
    train: Examples, settings: DataSettings, seed: int, owners: Sequence[str]
) -> tuple[Examples, dict[str, Examples]]:
    """Return the validation set and the shards. No example is in two of them."""
    order = np.random.default_rng(seeds.derive(seed, "partition")).permutation(len(train.labels))
    sizes = [settings.validation, *(settings.samples_of(seed, owner) for owner in owners)]
    validation, *shards = (
        Examples(train.images[picked], train.labels[picked])
        for picked in np.split(order, np.cumsum(sizes))[:-1]
    )
    return validation, {
        owner: _mislabel(shard, settings.label_noise, seeds.derive(seed, "noise", owner))
        for owner, shard in zip(owners, shards, strict=True)
    }


def _mislabel(shard: Examples, noise_levels: Sequence[float], seed: int) -> Examples:
    """Draw one noise level, and give that share of the examples another class."""
    rng = np.random.default_rng(seed)
    labels = shard.labels.copy()
    wrong = rng.permutation(len(labels))[: round(rng.choice(noise_levels) * len(labels))]
    labels[wrong] = (labels[wrong] + rng.integers(1, CLASSES, len(wrong))) % CLASSES
    return Examples(shard.images, labels)
