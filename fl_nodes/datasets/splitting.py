"""Splitting the training set: a public validation set, then a private shard for each owner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fl_nodes.datasets.dataset import Dataset, Indices, Labels
from fl_nodes.datasets.partition import PARTITION, Pool
from fl_nodes.settings import DataSettings, Holding
from fl_nodes.specs import name_of
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError

_MAX_SAMPLES = 10**7


@dataclass(frozen=True)
class Shard:
    """Which training examples someone holds, and their labels there, some of which may be wrong."""

    indices: Indices
    labels: Labels


def sizes_of(
    data: DataSettings, seed: int, owners: Sequence[str], holdings: Mapping[str, Holding]
) -> list[int]:
    drawn = zip(owners, data.sizes(seed, owners), strict=True)
    return [holdings.get(owner, Holding()).samples or size for owner, size in drawn]


def require_enough(dataset: Dataset, data: DataSettings, sizes: Sequence[int]) -> None:
    available = len(dataset.train.labels)
    supply = f"{data.validation:,} for validation need more than the {available:,} that "
    supply += f"{name_of(data.dataset)} has"
    if max(sizes) + data.validation > available:
        raise InputError(f"data: an owner with {max(sizes):,} samples and {supply}")
    if sum(sizes) + data.validation > available and not data.overlap:
        raise InputError(
            f"data: {len(sizes):,} owners with {sum(sizes):,} samples and {supply}; "
            "take fewer, or set data.overlap=true"
        )
    if sum(sizes) > _MAX_SAMPLES:
        raise InputError(f"data: {sum(sizes):,} samples are over the limit of {_MAX_SAMPLES:,}")


def split(
    dataset: Dataset,
    data: DataSettings,
    seed: int,
    owners: Sequence[str],
    holdings: Mapping[str, Holding],
) -> tuple[Shard, dict[str, Shard]]:
    """Return the validation set, which no shard overlaps, and the shards."""
    labels = dataset.train.labels
    classes = dataset.classes
    sizes = sizes_of(data, seed, owners, holdings)
    require_enough(dataset, data, sizes)
    own_seed = seeds.derive(seed, "partition")
    rng = np.random.default_rng(own_seed)
    validation, rest = np.split(rng.permutation(len(labels)), [data.validation])
    pool = Pool(rest, labels[rest], data.overlap)
    partition = PARTITION.create(data.partition, own_seed)
    with randomness.seeded(seeds.derive(own_seed, "deal")):
        parts = [np.asarray(part) for part in partition.deal(pool, sizes, rng)]
    _check_parts(parts, pool, sizes)
    shards = {}
    for owner, indices in zip(owners, parts, strict=True):
        holding = holdings.get(owner, Holding())
        levels = data.label_noise if holding.label_noise is None else (holding.label_noise,)
        held = _mislabel(labels[indices], classes, levels, seeds.derive(seed, "noise", owner))
        shards[owner] = Shard(indices, classes - 1 - held if holding.flipped else held)
    return Shard(validation, labels[validation]), shards


def _check_parts(parts: Sequence[Indices], pool: Pool, sizes: Sequence[int]) -> None:
    """Bids and scores are right only if a user's partition follows these rules."""
    if [part.shape for part in parts] != [(size,) for size in sizes]:
        raise InputError("data.partition: deal() must give each owner as many as `sizes` says")
    everything = np.concatenate(parts)
    if everything.dtype.kind not in "iu" or not np.isin(everything, pool.indices).all():
        raise InputError("data.partition: deal() must choose among pool.indices")
    if not pool.overlap and np.bincount(everything).max() > 1:
        raise InputError("data.partition: deal() gave an example out twice without data.overlap")


def _mislabel(labels: Labels, classes: int, levels: Sequence[float], seed: int) -> Labels:
    """Draw one noise level, and give that share of the examples another class."""
    if not any(levels):
        return labels
    rng = np.random.default_rng(seed)
    wrong = rng.permutation(len(labels))[: round(rng.choice(levels) * len(labels))]
    labels[wrong] = (labels[wrong] + rng.integers(1, classes, len(wrong))) % classes
    return labels
