import random
import re
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
import safetensors.torch
import torch

from bidding.market import Offer
from fl_nodes.agents.behaviour import OwnerBehaviour
from fl_nodes.agents.owner_trainer import LocalTrainer
from fl_nodes.population.groups import Group
from fl_nodes.settings import Holding
from fl_nodes.workload import Workload
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError, RunError
from flowbid_core.messages import GlobalModel
from tests.harness import ROOT

SPIRALS = f"data.dataset={ROOT}/examples/spirals.py:Spirals"
NORMED = f"training.model={ROOT}/examples/normed_net.py:NormedNet"
LOADER = "training.trainer=mine.py:Shuffling"
OWNERS = [f"o{number}" for number in range(1, 7)]
PLUGINS = """
import random
import numpy as np
import torch
from torch import nn
from fl_nodes import Dataset, Examples

class Odd(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.unused = nn.Linear(2, 3).requires_grad_(False), nn.Linear(1, 1)
        self.lazy, self.first, self.tied = nn.LazyLinear(3), nn.Linear(3, 3), nn.Linear(3, 3)
        self.tied.weight, self.calls = self.first.weight, 0
    def forward(self, x):
        self.calls += 1
        return self.tied(self.first(self.lazy(self.frozen(x.mul_(2))))) / self.calls

class Wrong(nn.Linear):
    def __init__(self, inputs: int = 2, outputs: int = 3):
        super().__init__(inputs, outputs)

class Words(nn.Sequential):
    def __init__(self, classes):
        super().__init__(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(4, classes))

class Tokens:
    def __init__(self, shift: float = 0):
        self.shift = shift
    def load(self, path):
        words = torch.arange(4000) % 9
        examples = Examples(words[:, None], words % 2 + self.shift)
        return Dataset(examples, examples)

class Table:
    def __init__(self, last=3):
        self.last = last
    def load(self, path):
        train = Examples([[0, 1], [2, 3]] * 2000, [0, 1] * 2000)
        return Dataset(train, Examples([[0, 1], [2, self.last]], [0, 1]))

def later():
    import neighbour

class Tuple:
    def load(self, path):
        return 1, 2

class Shuffling:
    def train(self, model, inputs, labels, task, rng):
        from torch.utils.data import DataLoader, TensorDataset
        optimizer = torch.optim.SGD(model.parameters(), task.learning_rate, momentum=0.5)
        for _ in range(task.epochs):
            for x, y in DataLoader(TensorDataset(inputs, labels), task.batch_size, shuffle=True):
                optimizer.zero_grad()
                task.loss(model(x), y).backward()
                optimizer.step()

class Jitter:
    rounds = 0
    def train(self, model, inputs, labels, task, rng):
        self.rounds += 1
        for p in model.parameters():
            p.data = p.data + self.rounds + (random.random() + np.random.rand()) / 10

class Returns:
    def train(self, model, inputs, labels, task, rng):
        return model.state_dict()

class Greedy:
    def deal(self, pool, sizes, rng):
        return [pool.indices[:size] for size in sizes]
"""


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGINS)
    monkeypatch.chdir(tmp_path)


def experiment(*changes):
    return resolve(loader.load("small", [SPIRALS, *changes]))


def workload_of(*changes, holdings=None):
    scenario = experiment(*changes).scenario
    return Workload(scenario.seed, scenario.data, scenario.training, OWNERS, holdings)


def behaviour(workload, owner):
    return OwnerBehaviour(owner, Group(), workload, LocalTrainer(workload, owner))


def updates(workload, weights, run=map):
    return list(
        run(lambda o: behaviour(workload, o).train(1, weights, Offer(workload.task))[0], OWNERS)
    )


def federate(workload, rounds):
    weights, aggregator = workload.fresh(0), workload.aggregator(0)
    for _ in range(rounds):
        weights = aggregator.step(weights, np.mean(updates(workload, weights), axis=0))
    return workload.score(weights)


@pytest.mark.parametrize("changes", [[], [NORMED], [NORMED, LOADER]], ids=["mlp", "norm", "loader"])
def test_the_examples_learn(changes):
    assert federate(workload_of(*changes), rounds=3).score.accuracy > 0.7


def test_batch_statistics_travel_and_the_saved_model_loads():
    workload = workload_of(NORMED, "training.aggregator=fedavgm", "data.samples=257")
    state = safetensors.torch.load(federate(workload, rounds=4).file)
    assert workload.task.model_bytes == sum(x.nbytes for x in state.values() if x.ndim)
    assert (state["2.running_var"] > 0).all()
    assert (state["2.running_var"] != 1).all()
    assert state["2.running_mean"].any()


def test_a_variance_that_was_rounded_below_zero_does_no_harm():
    workload = workload_of(NORMED)
    weights = workload.fresh(0).copy()
    weights[-64:] = -0.001
    assert not safetensors.torch.load(workload.score(weights).file)["2.running_var"].any()


@pytest.mark.parametrize(
    "change", [NORMED, LOADER, "training.model=mine.py:Odd", "training.trainer=mine.py:Jitter"]
)
def test_users_code_repeats_on_any_thread_whatever_the_global_generators_hold(change):
    results = []
    for seed, threads in (1, 1), (2, 4):
        workload = workload_of(change, "training.epochs=1")
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        with ThreadPoolExecutor(threads) as pool:
            results.append(np.stack(updates(workload, workload.fresh(0), pool.map)))
    assert results[0].tobytes() == results[1].tobytes()
    assert len(np.unique(results[0], axis=0)) == len(OWNERS)


def test_tied_weights_travel_once_and_frozen_ones_not_at_all():
    workload = workload_of("training.model=mine.py:Odd")
    update = updates(workload, workload.fresh(0))[0]
    assert len(update) == 2 + 12 + 12 + 3
    assert np.count_nonzero(update) == 12 + 12 + 3
    assert not np.array_equal(workload.fresh(0), workload.fresh(1))


def test_whole_numbers_reach_an_embedding():
    workload = workload_of("data.dataset=mine.py:Tokens", "training.model=mine.py:Words")
    assert federate(workload, rounds=8).score.accuracy == 1
    assert workload.bits_per_sample == 64


def test_a_built_in_model_takes_lists_of_whole_numbers():
    assert federate(workload_of("data.dataset=mine.py:Table"), rounds=1).score.accuracy == 1


def test_each_owner_keeps_a_trainer_of_its_own():
    workload = workload_of("training.trainer=mine.py:Jitter")
    weights = workload.fresh(0)
    first, second = behaviour(workload, "o1"), behaviour(workload, "o2")
    steps = [
        owner.train(1, weights, Offer(workload.task)).update[0] for owner in (first, first, second)
    ]
    assert np.floor(steps).tolist() == [1, 2, 1]
    workload = workload_of("training.trainer=mine.py:Returns")
    with pytest.raises(RunError, match="in place"):
        updates(workload, weights)


def test_the_task_decides_the_epochs():
    once, twice = workload_of("training.epochs=1"), workload_of("training.epochs=2")
    task, weights = msgspec.structs.replace(once.task, epochs=2), once.fresh(0)
    assert np.array_equal(
        behaviour(once, "o1").train(1, weights, Offer(task))[0], updates(twice, weights)[0]
    )


def test_the_fingerprint_follows_settings_data_and_code(tmp_path):
    odd = "training.model=mine.py:Odd"
    changes = (
        *("seed=1", "data.dataset.arms=4", "data.partition=shards", "data.overlap=true"),
        *("data.label_noise=0.1", "training.trainer.momentum=0.5", "training.bits=8", odd),
    )
    prints = [workload_of(change).fingerprint() for change in changes]
    prints.append(workload_of(holdings={"o1": Holding(flipped=True)}).fingerprint())
    (tmp_path / "neighbour.py").write_text("RATE = 2")
    prints += workload_of(odd).fingerprint(), workload_of().fingerprint()
    assert len(set(prints)) == len(prints)
    assert workload_of("training.rounds=9", "timeouts.reply=9s").fingerprint() == prints[-1]


def test_the_checksum_is_of_the_data_alone():
    first, same, other = map(workload_of, ("seed=0", NORMED, "seed=1"))
    assert first.data.checksum == same.data.checksum != other.data.checksum


@pytest.mark.parametrize("model", ["training.model=mlp", NORMED], ids=["mlp", "norm"])
def test_warming_starts_no_thread_and_changes_no_bit(model):
    cold, warm = workload_of(model), workload_of(model)
    threads = threading.active_count()
    warm.warm()
    assert threading.active_count() <= threads
    assert np.array_equal(updates(cold, cold.fresh(0)), updates(warm, warm.fresh(0)))


@pytest.mark.parametrize("bits", [32, 8])
def test_winners_share_a_model_for_no_longer_than_its_message_lasts(bits):
    workload = workload_of(f"training.bits={bits}")
    first, second = (
        GlobalModel(1, workload.task, *workload.codec.pack(workload.fresh(n)), 0.0)
        for n in range(2)
    )
    weights = weakref.ref(workload.unpack(first))
    assert workload.unpack(first) is weights()
    np.testing.assert_allclose(workload.unpack(second), workload.fresh(1), atol=0.01)
    del first
    assert weights() is None


def test_resolved_plugins_read_back_as_themselves(tmp_path):
    resolved = experiment(NORMED, "data.partition=dirichlet", "training.trainer=fedprox")
    assert resolved.scenario.training.model["width"] == 64
    (tmp_path / "saved.yaml").write_text(loader.dump(resolved.scenario))
    assert resolve(loader.load("saved.yaml")) == resolved


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("data.dataset=minst", "did you mean mnist?"),
        ("data.dataset=images", "images needs data.path"),
        ("data.dataset=mine.py:Tuple", "must return an fl_nodes.Dataset"),
        ("data.dataset={use: mine.py:Tokens, shift: 0.5}", "must be classes, not numbers"),
        ("data.dataset={use: mine.py:Table, last: .nan}", "an input is missing (NaN)"),
        ("data.dataset={use: mine.py:Table, last: n/a}", "inputs must be numbers"),
        ("data.dataset.arms=1", "must have more than one class"),
        ("data.partition={use: dirichlet, alpha: 0}", "data.partition.alpha: should be greater"),
        ("data.partition.alpha=1", "data.partition.alpha: unknown key"),
        ("data.partition=mine.py:Greedy", "twice without data.overlap"),
        ("data={owners: 1000, samples: 20000, overlap: true}", "over the limit of 10,000,000"),
        ("training.model=cnm", "did you mean cnn?"),
        ("training.model=cnn", "cnn takes images"),
        ("training.model.width=3", "mlp takes no parameters"),
        ("training.model=mine.py:Tuple", "Tuple has no method forward"),
        ("training.model={use: mine.py:Words, classes: 2}", "the data decides it"),
        ("training.model={use: mine.py:Wrong, inputs: 5}", "run Wrong on inputs of the shape (2,)"),
        ("training.model={use: mine.py:Wrong, outputs: 2}", "shape (2, 3), not (2, 2)"),
        ("training.trainer.momentum=1", "training.trainer.momentum: should be less than 1"),
        ("training.aggregator={use: trimmed-mean, trim: 0.5}", "trim: should be less than 0.5"),
    ],
)
def test_mistakes_are_named_before_the_run(change, said):
    with pytest.raises(InputError, match=re.escape(said)):
        experiment(change)


def test_cuda_is_refused_where_it_cannot_be_had():
    on_cuda = experiment("training.device=cuda")
    with pytest.raises(InputError, match="add --simulate"):
        on_cuda.opening("mininet")
    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="finds no CUDA device"):
            on_cuda.opening("simulator")


def test_the_launcher_checks_built_ins_without_torch():
    changes = ["training={model: cnn, trainer: fedprox, aggregator: median}"]
    program = (
        "import sys; from flowbid.scenario import loader, model; "
        f"model.resolve(loader.load('small', {changes})).opening('mininet'); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
