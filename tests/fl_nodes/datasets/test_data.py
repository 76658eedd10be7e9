import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fl_nodes import Dataset, Examples
from fl_nodes.datasets import splitting
from fl_nodes.settings import DataSettings, Holding
from flowbid_core.errors import InputError

OWNERS = [f"o{number}" for number in range(1, 21)]
NUMBERED = Examples(np.zeros((3000, 1)), np.arange(3000) % 10)
PARTITIONS = "iid", "dirichlet", {"use": "dirichlet", "alpha": 0.001}, "shards", "quantity"


def split(seed=0, holdings=None, **settings):
    data = DataSettings(**{"owners": 20, "samples": 100, "validation": 200} | settings).resolve()
    return data, *splitting.split(Dataset(NUMBERED, NUMBERED), data, seed, OWNERS, holdings or {})


def mixes(shards):
    return np.array([np.bincount(s.labels, minlength=10) / len(s.labels) for s in shards.values()])


@given(
    st.sampled_from(PARTITIONS),
    st.booleans(),
    st.sampled_from([1, [1, 140], 140]),  # 140 each is every example
    st.integers(0, 100),
)
def test_every_partition_gives_the_sizes_asked_for(partition, overlap, samples, seed):
    data, validation, shards = split(seed, partition=partition, overlap=overlap, samples=samples)
    sizes = data.sizes(seed, OWNERS)
    assert [len(set(shard.indices)) for shard in shards.values()] == sizes
    assert [len(shard.labels) for shard in shards.values()] == sizes
    held = set(np.concatenate([shard.indices for shard in shards.values()]))
    assert overlap or len(held) == sum(sizes)
    assert len(set(validation.indices) - held) == 200
    assert all((shard.labels == shard.indices % 10).all() for shard in shards.values())


@pytest.mark.parametrize("partition", ["iid", "dirichlet", "shards"])
def test_only_overlap_lets_the_owners_hold_more_than_there_is(partition):
    with pytest.raises(InputError, match=r"more than the 3,000 .* data\.overlap"):
        split(samples=1000, partition=partition)
    shards = split(samples=1000, partition=partition, overlap=True)[2]
    assert len({frozenset(shard.indices) for shard in shards.values()}) == 20
    with pytest.raises(InputError, match="an owner with 2,801 samples"):
        split(samples=2801, partition=partition, overlap=True)


@pytest.mark.parametrize("alpha", [0.1, 1, 100])
def test_dirichlet_mixes_are_as_uneven_as_theory_says(alpha):
    partition = {"use": "dirichlet", "alpha": alpha}
    shares = np.vstack([mixes(split(s, partition=partition, overlap=True)[2]) for s in range(10)])
    same_class = (alpha + 1) / (10 * alpha + 1)  # the chance that two draws agree
    expected = same_class + (1 - same_class) / 100
    assert (shares**2).sum(axis=1).mean() == pytest.approx(expected, rel=0.08)


def test_shards_give_each_owner_few_classes_and_everyone_together_all():
    shares = mixes(split(partition="shards", samples=20)[2])
    assert np.sort(shares)[:, -2:].sum(axis=1).mean() > 0.95
    assert shares.mean(axis=0) == pytest.approx([0.1] * 10, abs=0.03)


def test_quantity_skew_moves_samples_between_owners():
    sizes = [len(shard.labels) for shard in split(partition="quantity")[2].values()]
    assert sum(sizes) == 2000
    assert max(sizes) > 20 * min(sizes) > 0


def test_noise_mislabels_the_stated_share_of_a_shard_and_none_of_the_validation_set():
    _, validation, shards = split(label_noise=[0, 0.4])
    assert {np.sum(shard.labels != shard.indices % 10) for shard in shards.values()} == {0, 40}
    assert (validation.labels == validation.indices % 10).all()


def test_a_holding_sets_one_owners_size_noise_and_flipping():
    holdings = {"o1": Holding(50, 0.2), "o2": Holding(label_noise=0, flipped=True)}
    o1, o2, o3, *_ = split(holdings=holdings, label_noise=0.5)[2].values()
    assert (len(o1.labels), np.sum(o1.labels != o1.indices % 10)) == (50, 10)
    assert o2.labels.tolist() == (9 - o2.indices % 10).tolist()
    assert (len(o3.labels), np.sum(o3.labels != o3.indices % 10)) == (100, 50)
