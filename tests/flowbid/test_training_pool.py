"""Any model and trainer use every core in the simulator, and give what they give in Mininet."""

import contextlib
import os
import signal
import sys
import time

import psutil
import pytest

from flowbid import run as run_from_python
from flowbid.scenario import loader
from tests.harness import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the pool")

TINY = (
    f"data={{dataset: '{ROOT}/examples/spirals.py:Spirals', owners: 6, samples: [40, 90]}}",
    "data.validation=50",
    "training={rounds: 4, epochs: 1}",
    "market={mechanism: everyone, reject_below_sigma: null}",
)
PLUGINS = """
import itertools, os, pathlib, random, time
import numpy as np
import torch
from torch import nn
from fl_nodes.training.trainers import Sgd

class Mlp(nn.Sequential):
    def __init__(self):
        super().__init__(
            nn.Flatten(), nn.Linear(2, 200), nn.ReLU(),
            nn.Linear(200, 200), nn.ReLU(), nn.Linear(200, 3),
        )

class RandomAndStateful(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.2), nn.Linear(16, 3))
        self.calls = 0
    def forward(self, x):
        self.calls += 1
        return super().forward(x + torch.randn_like(x) / 10) / self.calls

class Remembering(Sgd):
    def __init__(self):
        super().__init__()
        self.drift = torch.rand(())
    def train(self, model, inputs, labels, task, rng):
        self.drift += random.random() + np.random.random()
        super().train(model, inputs + self.drift / 10, labels, task, rng)

class Uncopyable(Sgd):
    def train(self, model, inputs, labels, task, rng):
        if not hasattr(self, "shifts"):
            self.shifts = (n / 10 for n in itertools.count())
        super().train(model, inputs + next(self.shifts), labels, task, rng)

class Stopped(Remembering):
    rounds = 0
    def train(self, *job):
        self.rounds += 1
        if self.rounds == 3 and os.path.exists("stop"):
            raise ValueError("stopped")
        super().train(*job)

class Barrier:
    def train(self, *_):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        while len(list(pathlib.Path().glob("*.pid"))) < 3:
            time.sleep(0.01)

class Failing:
    def __init__(self, how):
        self.how = how
    def train(self, model, inputs, labels, task, rng):
        if len(labels) == 77:
            eval(self.how)

class Sharing:
    seen = []
    def train(self, *_):
        self.seen.append(1)

LOG = open("file.log", "a")

class Writing:
    def __init__(self):
        self.log = open("self.log", "a")
    def train(self, *_):
        self.log.write("x")
        LOG.write("x")
"""
# Each job ends only when three processes have begun one. Slow owners' jobs overlap in virtual time.
BARRIER = (
    "training.trainer=own.py:Barrier",
    "population={all: {count: 6, speed: 0.0001}}",
    "timeouts.round=2min",
)
ASLEEP = "print('asleep', flush=True) or time.sleep(999)"
ONE_ODD_OWNER = "population={usual: {count: 5}, odd: {samples: 77}}"


@pytest.fixture(autouse=True)
def plugins(flowbid):
    flowbid.write("own.py", PLUGINS)


def with_cores(count):
    return {"PYTHON_CPU_COUNT": str(count)}


def simulate(flowbid, *settings, cores=3):
    return flowbid.run("--simulate", *TINY, *settings, env=with_cores(cores))


def outcome(run):
    return run.ok().consumer["model_sha256"], [row["quality"] for row in run.rows("auctions")]


def failing(how):
    return ONE_ODD_OWNER, f'training.trainer={{use: "own.py:Failing", how: "{how}"}}'


def test_a_users_copy_of_the_built_in_model_gives_the_same_bits(flowbid):
    built_in = flowbid.run("--simulate", *TINY)
    copy = flowbid.run("--simulate", *TINY, "training.model=own.py:Mlp")
    assert outcome(copy) == outcome(built_in)


@pytest.mark.parametrize("trainer", ["sgd", "own.py:Remembering", "own.py:Uncopyable"])
def test_the_number_of_cores_changes_no_bit(flowbid, trainer):
    settings = "training.model=own.py:RandomAndStateful", f"training.trainer={trainer}"
    assert outcome(simulate(flowbid, *settings)) == outcome(simulate(flowbid, *settings, cores=1))


@pytest.mark.mininet
@pytest.mark.parametrize("trainer", ["own.py:Remembering", "own.py:Uncopyable"])
def test_the_pool_gives_what_mininet_does(flowbid, trainer):
    settings = "training.model=own.py:RandomAndStateful", f"training.trainer={trainer}"
    assert outcome(simulate(flowbid, *settings)) == outcome(flowbid.run(*TINY, *settings))


@pytest.mark.parametrize("command", [("run", "--watch"), ("sweep", "--seeds=1")], ids=" ".join)
def test_a_users_trainer_works_on_every_core_at_once(flowbid, command):
    flags = [f"--set={setting}" for setting in (*TINY, *BARRIER)]
    flowbid(*command, "small", "--simulate", *flags, env=with_cores(3)).ok()
    assert len(list(flowbid.folder.glob("*.pid"))) == 3


def test_a_run_from_python_has_the_pool_too(flowbid, monkeypatch):
    monkeypatch.chdir(flowbid.folder)
    monkeypatch.setenv("PYTHON_CPU_COUNT", "3")
    flowbid.write("barrier.yaml", loader.dump(loader.load("small", [*TINY, *BARRIER])))
    run_from_python("barrier.yaml", simulate=True, quiet=True)
    assert len(list(flowbid.folder.glob("*.pid"))) == 3


def test_a_trainers_state_resumes_on_another_number_of_cores(flowbid):
    unbroken = simulate(flowbid, "training.trainer=own.py:Stopped", cores=1)
    stop = flowbid.write("stop", "")
    broken = simulate(flowbid, "training.trainer=own.py:Stopped")
    assert "crashed: ValueError: stopped" in broken.error(1)
    stop.unlink()
    resumed = flowbid("run", "--resume", broken.folder, out=broken.folder, env=with_cores(2))
    assert "at round 3" in resumed.out
    assert outcome(resumed) == outcome(unbroken)


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("1 / 0", "o6 crashed: ZeroDivisionError"),
        ("os.kill(os.getpid(), 9)", "o6 was killed by signal 9"),
    ],
)
def test_a_trainer_that_fails_is_named(flowbid, how, said):
    assert said in simulate(flowbid, *failing(how)).error(1)


@pytest.mark.parametrize("cores", [1, 3])
def test_a_stuck_trainer_is_named(flowbid, cores):
    run = simulate(flowbid, *failing("time.sleep(999)"), "timeouts.round=4s", cores=cores)
    assert run.error(1).endswith("still at work: o6")


def test_state_that_owners_would_share_is_named(flowbid):
    run = simulate(flowbid, "training.trainer=own.py:Sharing")
    assert run.error(1).startswith("flowbid: Sharing.seen in ")
    assert run.rows("rounds") == []


def test_what_a_trainer_writes_reaches_its_files(flowbid):
    simulate(flowbid, "training.trainer=own.py:Writing").ok()
    for name in "self.log", "file.log":
        assert (flowbid.folder / name).read_text() == "x" * 6 * 4


def test_ctrl_c_does_not_wait_for_training_in_the_simulators_own_process(flowbid):
    live = flowbid.start("--simulate", *TINY, *failing(ASLEEP), env=with_cores(1))
    live.read_until("asleep")
    live.process.send_signal(signal.SIGINT)
    assert live.finish().summary["status"] == "stopped"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_run(flowbid, number):
    live = flowbid.start("--simulate", *TINY, *failing(ASLEEP), env=with_cores(3))
    live.read_until("asleep")
    workers = psutil.Process(live.process.pid).children()
    assert workers
    os.kill(live.process.pid, number)
    assert live.finish().err == ""
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)


def test_a_file_that_uses_torchs_optimizer_class_ends_the_run_without_noise(flowbid):
    optimizer = "import torch; torch.optim.SGD([torch.zeros(1, requires_grad=True)])"
    flowbid.write("early.py", f"{optimizer}\nclass Idle:\n def train(self, *_): pass")
    assert simulate(flowbid, "training.trainer=early.py:Idle").err == ""


@pytest.mark.parametrize("flags", [["--simulate"], pytest.param([], marks=pytest.mark.mininet)])
def test_what_an_optimizer_imports_is_loaded_once_before_the_fork(flowbid, flags):
    trainer = """
import sys, torch
class Stock:
    def train(self, model, *_):
        assert "torch._dynamo" in sys.modules
        torch.optim.SGD(model.parameters())
"""
    flowbid.write("stock.py", trainer)
    flowbid.run(*flags, *TINY, "training.trainer=stock.py:Stock", env=with_cores(2)).ok()
