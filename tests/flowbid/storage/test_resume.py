"""`flowbid run --resume`, after each way in which a run can break."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from flowbid.storage import folder
from tests.harness import PROGRAM, Flowbid, Run

PLUGINS = """
import os, signal, time
from pathlib import Path

import numpy as np
import torch

from fl_nodes import Dataset, Examples

HERE = Path(__file__).parent

class Data:
    def load(self, path):
        points = np.random.default_rng(0).normal(size=(2000, 2)) + (HERE / "shift").exists()
        examples = Examples(points, points.sum(axis=1) > 0)
        return Dataset(examples, examples)

def wait_if_told(round):
    while (HERE / f"wait-in-{round}").exists():
        (HERE / "waiting").touch()
        time.sleep(0.01)

class Bidder:
    def __init__(self, lazy=False):
        self.rng, self.asked = np.random.default_rng(1), 0
        self.numbers = (n for n in range(9)) if lazy else None

    def bid(self, asked, *rest):
        wait_if_told(rest[-1].round)
        self.asked += 1
        price = 10 * self.rng.random() + np.random.random() + self.asked
        return rest[0].offer(price) if len(rest) == 2 else price

class Trainer:
    def __init__(self):
        self.pull = torch.zeros(())

    def train(self, model, inputs, labels, task, rng):
        self.pull += 0.01
        with torch.no_grad():
            for parameter in model.parameters():
                parameter += self.pull
"""
COMMON = (
    "data={dataset: plugins.py:Data, owners: 4, samples: 50, validation: 50}",
    "training={rounds: 4, trainer: plugins.py:Trainer, aggregator: fedavgm}",
    "--no-report",
)
REVERSE = *COMMON, "market={required_samples: 150, strategy: plugins.py:Bidder}"
FORWARD = (
    *COMMON,
    "market={kind: forward, warmup_sessions: 1, sessions: 2, budget: 60, bid_timeout: 60s}",
    "market.bidders=[plugins.py:Bidder, paced]",
    "training.rounds=1",
)


def decided(run):
    kinds = "PaymentsBooked", "SessionSold", "AuctionCleared"
    events = [sorted(run.events(kind), key=json.dumps) for kind in kinds]
    models = {file.name: file.read_bytes() for file in run.folder.glob("*.safetensors")}
    return run.summary["status"], run.consumers, events, models, run.rows("owners")


def resume(flowbid, folder, *flags, typed=""):
    return flowbid("run", "--resume", folder, "--no-report", *flags, out=folder, typed=typed)


def start_and_hold(flowbid, *arguments):
    """Return a run that waits in the middle of its third round."""
    hold, waiting = flowbid.write("wait-in-3", ""), flowbid.folder / "waiting"
    live = flowbid.start(*arguments)
    while not waiting.exists():
        with pytest.raises(subprocess.TimeoutExpired):
            live.process.wait(0.02)
    return live, hold


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with the plug-ins, an unbroken run, and one that was stopped after two rounds."""
    flowbid = Flowbid(tmp_path_factory.mktemp("home"))
    flowbid.write("plugins.py", PLUGINS)
    flowbid.unbroken = flowbid.run(*REVERSE, "--simulate").ok()
    flowbid.stopped = flowbid.run(*REVERSE, "--simulate", "--cli", typed="step 2\n").ok()
    return flowbid


@pytest.fixture
def stopped(home, tmp_path):
    return shutil.copytree(home.stopped.folder, tmp_path / "stopped")


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "lock")
    return {file: file.read_bytes() for file in files}


def refusal(flowbid, folder, *flags):
    before = contents(folder)
    line = resume(flowbid, folder, "--simulate", *flags).error(2)
    assert contents(folder) == before
    return line


@pytest.mark.parametrize(
    ("market", "backend", "number"),
    [
        pytest.param(FORWARD, "--simulate", signal.SIGKILL, id="forward, kill"),
        pytest.param(REVERSE, "--simulate", signal.SIGINT, id="reverse, Ctrl-C"),
        pytest.param(REVERSE, "seed=0", signal.SIGKILL, id="Mininet", marks=pytest.mark.mininet),
        pytest.param(
            REVERSE, "network.controller=ryu", signal.SIGINT, id="Ryu", marks=pytest.mark.mininet
        ),
    ],
)
def test_a_run_that_is_ended_within_a_round(flowbid, market, backend, number):
    flowbid.write("plugins.py", PLUGINS)
    unbroken = flowbid.run(*market, "--simulate").ok()
    live, hold = start_and_hold(flowbid, *market, backend)
    assert "is still going" in resume(flowbid, live.folder).error(2)
    live.process.send_signal(number)
    live.wait()
    hold.unlink()
    flags = ["--simulate"] if backend == "--simulate" else []
    run = resume(flowbid, live.folder, *flags).ok()
    assert decided(run) == decided(unbroken)
    assert [event["round"] for event in run.events("Resumed")] == [2]
    assert run.summary["backend"] == ("simulator" if backend == "--simulate" else "mininet")


def test_it_goes_on_twice_from_another_folder_and_in_the_cli(flowbid, home, stopped):
    assert f"flowbid run --resume {home.stopped.folder}" in home.stopped.out
    scenario = stopped / "scenario.yaml"
    scenario.write_text("# A note.\n" + scenario.read_text().replace("round: 3600", "round: 99"))
    assert resume(flowbid, stopped, "--simulate", "--cli", typed="step\n").consumer["rounds"] == 3
    run = resume(flowbid, stopped, "--simulate").ok()
    assert decided(run) == decided(home.unbroken)
    seconds, (_, second) = run.summary["seconds"], run.events("Resumed")
    assert seconds["total"] > second["seconds"] > sum(seconds["rounds"][:3])
    assert not (stopped / "checkpoints").exists()
    finished = contents(stopped)
    assert "complete already" in resume(flowbid, stopped, "--simulate").ok().out
    assert contents(stopped) == finished


def test_a_long_run_has_every_round_in_its_results(flowbid):
    flowbid.write("plugins.py", PLUGINS)
    flags = "training.rounds=55", "--simulate", "--cli"
    run = flowbid.run(*REVERSE, *flags, typed="step 52\n").ok()
    rows = resume(flowbid, run.folder, "--simulate").ok().rows("rounds")
    assert [int(row["round"]) for row in rows] == list(range(1, 56))


def test_a_run_with_no_whole_round_starts_over(flowbid, home, stopped):
    record = stopped / "events.jsonl"
    record.write_text(record.read_text().partition('"RoundEnded"')[0])
    assert decided(resume(flowbid, stopped, "--simulate").ok()) == decided(home.unbroken)


def test_a_record_reads_the_same_as_an_editor_saves_it(stopped):
    record, clean = stopped / "events.jsonl", folder.read(stopped)
    text = record.read_text()
    for saved in text.rstrip(), f"\ufeff{text}\n \n".replace("\n", "\r\n"):
        record.write_text(saved)
        assert folder.read(stopped) == clean


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("scenario.yaml", b"rounds: 4", b"rounds: 5", "has changed (training.rounds was 4)"),
        ("events.jsonl", b'"format":1', b'"format":2,"rounds":[]', "a later flowbid"),
        ("events.jsonl", b'"won":true', b'"won":false', "no whole checkpoint that agrees"),
        ("checkpoints/round-2.bin", b"Bidder", b"Ladder", "no whole checkpoint"),
    ],
)
def test_a_changed_folder_is_refused_and_left_alone(flowbid, stopped, file, old, new, said):
    (stopped / file).write_bytes((stopped / file).read_bytes().replace(old, new, 1))
    assert said in refusal(flowbid, stopped)


def test_changed_code_or_data_is_refused(flowbid, home, stopped):
    try:
        home.write("shift", "")
        assert "the data has changed" in refusal(flowbid, stopped)
        home.write("plugins.py", PLUGINS + "#")
        assert "plugins.py has changed" in refusal(flowbid, stopped)
    finally:
        (home.folder / "shift").unlink()
        home.write("plugins.py", PLUGINS)


def test_options_that_cannot_apply_are_refused(flowbid, stopped):
    assert "no SCENARIO, --set or --out" in refusal(flowbid, stopped, "--set", "seed=1")
    assert "cannot read" in refusal(flowbid, flowbid.folder / "nothing")


def test_what_cannot_be_saved_fails_only_the_resume(flowbid):
    flowbid.write("plugins.py", PLUGINS)
    flags = "market.strategy.lazy=true", "--simulate", "--cli"
    run = flowbid.run(*REVERSE, *flags, typed="step\n").ok()
    assert "o1: Bidder.numbers is a generator" in refusal(flowbid, run.folder)


FILL_UP = """
mount -t tmpfs -o size=1000k tmpfs disk || exit
{ "$@" --out disk/run; echo "status $?"; } 2>&1
cp -r disk/run full
"""


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="mounting a disk needs root")
def test_a_full_disk(flowbid, home):
    """The disk takes the first round, but not the second beside it."""
    (flowbid.folder / "disk").mkdir()
    command = PROGRAM, "run", home.unbroken.folder / "scenario.yaml", "--simulate"
    script = "unshare", "--mount", "sh", "-c", FILL_UP, "sh", *command
    said = subprocess.run(script, cwd=flowbid.folder, capture_output=True, text=True).stdout
    assert said.endswith(
        "cannot write to disk/run: No space left on device; "
        "when that is fixed, go on with `flowbid run --resume disk/run`\nstatus 1\n"
    )
    full = flowbid.folder / "full"
    assert len(Run(full, 1, "", "").events("RoundEnded")) == 1
    assert decided(resume(flowbid, full, "--simulate").ok()) == decided(home.unbroken)


@pytest.mark.mininet
def test_mininet_refuses_a_state_that_was_not_saved_as_the_simulator_does(flowbid):
    flowbid.write("plugins.py", PLUGINS)
    run = flowbid.run(*REVERSE, "market.strategy.lazy=true", "--cli", typed="step\n").ok()
    before = contents(run.folder)
    assert "Bidder.numbers is a generator" in resume(flowbid, run.folder).error(2)
    assert contents(run.folder) == before


def test_a_mechanisms_globals_go_on(flowbid):
    source = """
from bidding import Auction
RATES = [1.0]
class Rising(Auction):
    def due(self, bid, quality):
        RATES.append(RATES[-1] + 0.1)
        return RATES[-1] * bid.samples
"""
    settings = "--simulate", f"market.mechanism={flowbid.write('rising.py', source)}:Rising"
    paused = flowbid.run(*settings, "--cli", typed="step 2\n").ok()
    flowbid("run", "--resume", paused.folder).ok()
    assert decided(paused) == decided(flowbid.run(*settings).ok())
