"""Only --resume and a run's own processes load a pickle, and never as the sandbox's root."""

import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from flowbid_core import state
from flowbid_core.errors import InputError
from tests.flowbid_core.transport.test_peers import Bench
from tests.harness import ROOT
from tests.unprivileged import NOBODY

SCRIPT = """
import flowbid

class Witness:
    def __init__(self, name): self.name = name
    def __reduce__(self): return loaded, (self.name,)

def loaded(name):
    open(name, "w").close()
    return Witness(name)

IN_CLASS = Witness("class-was-loaded")

class Watched:
    def __init__(self): self.witness = Witness("state-was-loaded")
    def bid(self, call, position, context):
        assert call.round == 1 and IN_CLASS
        return position.offer(position.cost)

settings = {"market.strategy": Watched, "data.samples": 60, "market.required_samples": 180}
try:
    flowbid.run("small", settings, simulate=True, quiet=True, report=False, out="run")
except flowbid.RunError as error:
    print(error)
"""


class Witness:
    """Loading its pickle makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_reading_a_folder_loads_neither_its_classes_nor_its_states(flowbid):
    def python(source):
        done = subprocess.run(
            [sys.executable, "-c", source], cwd=flowbid.folder, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout

    def loaded():
        return sorted(file.name for file in flowbid.folder.glob("*-was-loaded"))

    assert "AssertionError" in python(SCRIPT)
    assert loaded() == ["class-was-loaded"]
    (flowbid.folder / "class-was-loaded").unlink()
    flowbid("report", "run").ok()
    flowbid("compare", "run", flowbid.run("--simulate", "training.rounds=1").folder).ok()
    reading = "import flowbid; r = flowbid.load('run'); r.logged, r.model(); print(len(r.rounds))"
    assert python(reading) == "1\n"
    assert loaded() == []
    flowbid("run", "--resume", "run")
    assert loaded() == ["class-was-loaded", "state-was-loaded"]


def test_a_pickle_from_a_link_is_refused(tmp_path):
    pickled = pickle.dumps(Witness(tmp_path / "loaded"))
    with Bench() as bench:
        bench.call(len(pickled).to_bytes(4), pickled).close()
        (refusal,) = bench.take()
    assert "malformed" in refusal.reason
    assert not (tmp_path / "loaded").exists()


def test_a_pickle_in_a_data_file_is_refused(flowbid):
    objects = np.array([Witness(flowbid.folder / "loaded")])
    np.savez(flowbid.folder / "data.npz", x_train=objects, y_train=[0], x_test=objects, y_test=[0])
    assert "pickles" in flowbid.run("--simulate", "data={dataset: arrays, path: data.npz}").error(2)
    assert not (flowbid.folder / "loaded").exists()


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root can change its user")
def test_a_process_that_can_become_root_again_loads_no_state(tmp_path):
    holder = Witness(Witness(tmp_path / "loaded"))
    saved = state.dump(holder)
    os.seteuid(NOBODY)
    try:
        with pytest.raises(InputError, match="can become root again"):
            state.load(holder, saved)
    finally:
        os.seteuid(0)
    assert not (tmp_path / "loaded").exists()
    state.load(holder, saved)
    assert (tmp_path / "loaded").exists()


NOTING = """
import os
import numpy as np
from bidding import Auction
from fl_nodes import Dataset, Examples

class Witness:
    def __init__(self, name): self.name = name
    def __reduce__(self): return loaded, (self.name,)

def loaded(name):
    os.write(1, f"loaded {name} as {os.getresuid()}\\n".encode())
    return Witness(name)

class Data:
    def load(self, path):
        points = np.random.default_rng(0).normal(size=(2000, 2))
        return Dataset(*[Examples(points, points.sum(axis=1) > 0)] * 2)

class Strategy:
    def __init__(self): self.witness = Witness("strategy")
    def bid(self, call, position, context):
        global LAST
        LAST = Witness("variable")
        return position.offer(position.cost)

class Aggregator:
    def __init__(self): self.witness = Witness("aggregator")
    def step(self, weights, mean_update): return weights + mean_update

class Mechanism(Auction):
    def __init__(self):
        super().__init__()
        self.witness = Witness("mechanism")
"""


@pytest.mark.mininet
@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="it stands in for sudo")
def test_under_sudo_states_are_loaded_only_once_root_is_given_up(flowbid):
    def loads(run):
        return set(re.findall(r"loaded (\w+) as (\(.*?\))", run.ok().out))

    flowbid.write("noting.py", NOTING)
    flowbid.prefix = sys.executable, "-m", "tests.as_if_sudo"
    root = {"PYTHONPATH": str(ROOT)}
    paused = flowbid.run(
        "data={dataset: noting.py:Data, owners: 3, samples: 50, validation: 50}",
        "market={required_samples: 100, strategy: noting.py:Strategy}",
        "market.mechanism=noting.py:Mechanism",
        "training={rounds: 2, aggregator: noting.py:Aggregator}",
        "events=[{round: 1, restart: controller}]",
        *("--cli", "--no-report"),
        typed="step\n",
        env=root,
    )
    nobody = str((NOBODY, NOBODY, NOBODY))
    assert loads(paused) == {("mechanism", nobody)}
    resumed = flowbid("run", "--resume", paused.folder, "--no-report", env=root)
    names = "mechanism", "strategy", "aggregator", "variable"
    assert loads(resumed) == {(name, nobody) for name in names}
