"""Splitting the training set: a public validation set, then a private shard for each owner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fl_nodes.datasets.bins import Bins
from fl_nodes.datasets.clients import Clients
from fl_nodes.datasets.dataset import Dataset, Indices, Labels
from fl_nodes.datasets.noise import LabelNoise
from fl_nodes.datasets.partition import PARTITION, Pool
from fl_nodes.settings import DataSettings, Holding
from fl_nodes.specs import name_of
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, blamed_on

_MAX_SAMPLES = 10**7


@dataclass(frozen=True)
class Shard:
    """Which training examples someone holds, and their labels there.

    `client` is the real client that they all come from, and `noise` the share of wrong labels.
    """

    indices: Indices
    labels: Labels
    client: str | None = None
    noise: float = 0.0


def sizes_of(
    dataset: Dataset,
    data: DataSettings,
    seed: int,
    owners: Sequence[str],
    holdings: Mapping[str, Holding],
) -> list[int]:
    """Return the sizes that the partition is asked for."""
    if data.samples is None:
        everything = len(dataset.train.labels)
        share = everything if data.is_natural else even_share(dataset, data, owners, holdings)
        data = data.model_copy(update={"samples": (share, share)})
    drawn = zip(owners, data.sizes(seed, owners), strict=True)
    return [holdings.get(owner, Holding()).samples or size for owner, size in drawn]


def even_share(
    dataset: Dataset, data: DataSettings, owners: Sequence[str], holdings: Mapping[str, Holding]
) -> int:
    """Return the most that each owner can get, of those whose group names no samples."""
    left = len(dataset.train.labels) - data.validation
    if data.overlap:
        return max(left, 1)
    own = [holding.samples for holding in holdings.values() if holding.samples]
    return max((left - sum(own)) // max(len(owners) - len(own), 1), 1)


def split(
    dataset: Dataset,
    data: DataSettings,
    seed: int,
    owners: Sequence[str],
    holdings: Mapping[str, Holding],
) -> tuple[Shard, dict[str, Shard]]:
    """Return the validation set, which no shard overlaps, and the shards."""
    labels = dataset.train.labels
    with blamed_on("data.partition", "choose the sizes"):
        sizes = sizes_of(dataset, data, seed, owners, holdings)
    own_seed = seeds.derive(seed, "partition")
    rng = np.random.default_rng(own_seed)
    order = rng.permutation(len(labels))
    clients = None
    if dataset.train.owners is not None:
        clients = Clients.named(dataset.train.owners).largest(len(owners))
        order = clients.with_one_of_each_last(order)
    if data.is_natural:
        _require_clients(clients, data, len(owners))
    else:
        _require_enough(len(labels), data, sizes)
    validation, rest = np.split(order, [data.validation])
    own_clients = None if clients is None else clients.of[rest]
    pool = Pool(rest, Bins(dataset).of(labels[rest]), data.overlap, own_clients)
    partition = PARTITION.create(data.partition, own_seed)
    with randomness.seeded(seeds.derive(own_seed, "deal")):
        parts = [np.asarray(part) for part in partition.deal(pool, sizes, rng)]
    _check_parts(parts, pool, len(owners))
    noise = LabelNoise(dataset)
    shards = {}
    for owner, indices in zip(owners, parts, strict=True):
        holding = holdings.get(owner, Holding())
        levels = data.label_noise if holding.label_noise is None else (holding.label_noise,)
        own = noise.mislabel(labels[indices], levels, seeds.derive(seed, "noise", owner))
        own = noise.flip(own) if holding.flipped else own
        wrong = (own != labels[indices]).reshape(len(own), -1).any(axis=1)
        client = clients.name_behind(indices) if clients else None
        shards[owner] = Shard(indices, own, client, np.count_nonzero(wrong) / len(own))
    return Shard(validation, labels[validation]), shards


def held(
    dataset: Dataset,
    data: DataSettings,
    seed: int,
    owners: Sequence[str],
    holdings: Mapping[str, Holding],
) -> int:
    """Return all owners' samples. Only dealing tells, since a partition may choose the sizes."""
    _, shards = split(dataset, data, seed, owners, holdings)
    return sum(len(shard.indices) for shard in shards.values())


def _require_clients(clients: Clients | None, data: DataSettings, owners: int) -> None:
    name = name_of(data.dataset)
    if clients is None:
        raise InputError(f"data.partition: natural needs real clients, and {name} names none")
    if data.overlap:
        raise InputError("data.overlap: a real client holds its own examples alone")
    if owners > len(clients.names):
        raise InputError(
            f"data.owners: the scenario or its population has {owners:,} owners, and {name} "
            f"only {len(clients.names):,} real clients; leave it out to take them all"
        )
    if data.validation + owners > len(clients.of):
        raise InputError(
            f"data.validation: {data.validation:,} of the {len(clients.of):,} training examples "
            f"would leave some of the {owners:,} owners with none"
        )


def _require_enough(available: int, data: DataSettings, sizes: Sequence[int]) -> None:
    supply = f"{data.validation:,} for validation need more than the {available:,} that "
    supply += f"{name_of(data.dataset)} has"
    if max(sizes) + data.validation > available:
        raise InputError(f"data: an owner with {max(sizes):,} samples and {supply}")
    if sum(sizes) + data.validation > available and not data.overlap:
        raise InputError(
            f"data: {len(sizes):,} owners with {sum(sizes):,} samples and {supply}; "
            "take fewer, or set data.overlap=true"
        )
    _require_few(sum(sizes))


def _require_few(samples: int) -> None:
    if samples > _MAX_SAMPLES:
        raise InputError(f"data: {samples:,} samples are over the limit of {_MAX_SAMPLES:,}")


def _check_parts(parts: Sequence[Indices], pool: Pool, owners: int) -> None:
    """Bids and scores are right only if a user's partition follows these rules."""
    if len(parts) != owners or any(part.ndim != 1 or not len(part) for part in parts):
        raise InputError(
            f"data.partition: deal() must give each owner an array of one index or more, "
            f"and there are {owners:,} owners"
        )
    _require_few(sum(map(len, parts)))
    everything = np.concatenate(parts)
    if everything.dtype.kind not in "iu" or not np.isin(everything, pool.indices).all():
        raise InputError("data.partition: deal() must choose among pool.indices")
    if not pool.overlap and np.bincount(everything).max() > 1:
        raise InputError("data.partition: deal() gave an example out twice without data.overlap")
