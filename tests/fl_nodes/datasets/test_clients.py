"""Real clients as owners, defaults that follow from the data, and labels that are no classes."""

import numpy as np
import pytest

from fl_nodes import Dataset, Examples
from fl_nodes.datasets import splitting
from fl_nodes.datasets.bins import Bins
from fl_nodes.datasets.clients import Clients
from fl_nodes.settings import DataSettings, Holding
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError

SITES = """
import numpy as np
from fl_nodes import Dataset, Examples

class Sites:
    def __init__(self, named=True):
        self.named = named

    def load(self, path):
        owners = np.repeat(["site 10", "site 2", "site 1", "site 3"], [90, 60, 1, 49])
        examples = np.arange(200.0)[:, None], np.arange(200) % 2
        return Dataset(Examples(*examples, owners if self.named else None), Examples(*examples))

class Uneven:
    def deal(self, pool, sizes, rng):
        return [pool.indices[n * n : (n + 1) ** 2] for n in range(len(sizes))]
"""
ROWS = {"site 10": range(90), "site 2": range(90, 150), "site 1": [150], "site 3": range(151, 200)}


@pytest.fixture
def sites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites.py").write_text(SITES)
    (tmp_path / "s.yaml").write_text("data: {dataset: sites.py:Sites}")

    def shards_with(*changes):
        experiment = resolve(loader.load("s.yaml", changes))
        (tmp_path / "saved.yaml").write_text(loader.dump(experiment.scenario))
        assert resolve(loader.load("saved.yaml")) == experiment
        return list(experiment.agent_factory().workload.data.shards.values())

    return shards_with


def test_each_real_client_is_an_owner_with_its_own_rows(sites):
    shards = sites()
    assert [shard.client for shard in shards] == ["site 1", "site 2", "site 3", "site 10"]
    assert all(set(shard.indices) <= set(ROWS[shard.client]) for shard in shards)
    assert sum(len(shard.indices) for shard in shards) == 180


@pytest.mark.parametrize("change", ["data.owners=2", "population={a: {count: 2}}"])
def test_fewer_owners_are_the_largest_clients(sites, change):
    assert [shard.client for shard in sites(change)] == ["site 2", "site 10"]


def test_samples_are_the_most_that_a_client_holds(sites):
    shards = sites("data.samples=30", "population={a: {count: 3}, b: {samples: 5}}")
    assert [len(shard.indices) for shard in shards] == [1, 30, 30, 5]


def test_validation_leaves_no_client_empty(sites):
    assert [len(shard.indices) for shard in sites("data.validation=196")] == [1, 1, 1, 1]


def test_another_partition_pools_the_clients_rows(sites):
    shards = sites("data.partition=iid")
    assert [(len(shard.indices), shard.client) for shard in shards] == [(45, None)] * 4


def test_the_defaults_shrink_to_fit_small_data(sites):
    assert [len(shard.indices) for shard in sites("data.dataset.named=false")] == [7] * 24


def test_a_partition_may_choose_the_sizes(sites):
    shards = sites("data.partition=sites.py:Uneven")
    assert [len(shard.indices) for shard in shards] == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (["data.owners=5"], "data.owners: .* only 4 real clients"),
        (["data.overlap=true"], "data.overlap: "),
        (["data.validation=197"], "data.validation: .* with none"),
        (["data.dataset.named=false", "data.partition=natural"], "Sites names none"),
        (["data.partition=sites.py:Uneven", "market.required_samples=17"], "hold 16 samples"),
    ],
)
def test_what_cannot_apply_is_refused(sites, changes, said):
    with pytest.raises(InputError, match=said):
        sites(*changes)


def test_clients_that_are_numbers_are_in_their_order():
    assert Clients.named(np.array([10, -1, 2, 10])).names == ["-1", "2", "10"]


def deal(labels, kind, holdings=None, **settings):
    examples = Examples(np.zeros((len(labels), 1)), labels)
    dataset = Dataset(examples, examples).encoded(kind)
    data = DataSettings(samples=90, validation=100, **settings).resolve()
    return dataset, splitting.split(dataset, data, 0, list("abcdefghij"), holdings or {})[1]


def test_numbers_are_skewed_by_their_deciles():
    dataset, shards = deal(np.arange(1000.0), "numbers", partition={"use": "shards", "pieces": 1})
    assert all(np.ptp(shard.labels) < 200 for shard in shards.values())
    assert Bins(dataset).mix(np.array([[0], [99], [100], [999]])) == (0.5, 0.25, *[0] * 7, 0.25)


def test_numbers_can_be_wrong_and_flipped():
    holdings = {"a": Holding(label_noise=0.5), "b": Holding(flipped=True)}
    _, shards = deal(np.arange(1000.0), "numbers", holdings)
    assert (shards["a"].labels[:, 0] != shards["a"].indices).sum() == 45
    assert (shards["b"].labels[:, 0] == 999 - shards["b"].indices).all()
    assert [shards[owner].noise for owner in "abc"] == [0.5, 1, 0]


def test_tokens_can_be_wrong_but_have_no_classes():
    tokens = np.arange(2000).reshape(1000, 2)
    assert deal(tokens, "tokens", label_noise=0.2)[1]["a"].noise == 0.2
    with pytest.raises(InputError, match="flips_labels needs classes or numbers"):
        deal(tokens, "tokens", {"a": Holding(flipped=True)})
    for partition in "dirichlet", "shards":
        with pytest.raises(InputError, match=f"{partition} needs classes or numbers"):
            deal(tokens, "tokens", partition=partition)
