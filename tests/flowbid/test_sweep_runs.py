"""Whole sweeps of tiny runs. Those in this process share one import of torch."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from flowbid.sweep import definition, run, view
from flowbid.sweep.job import prepare
from flowbid_core.errors import InputError
from tests.harness import PROGRAM, SMALL_FORWARD

needs_ray = pytest.mark.skipif(sys.version_info >= (3, 15), reason="Ray has no build for it")

TINY = """
scenario: small
set:
  network.topology: pair.gml
  data: {owners: 3, samples: 60, validation: 100}
  training: {rounds: 2, epochs: 1}
  market: {required_samples: 120, strategy: "mine.py:Mine"}
"""
STRATEGY = """
import os, pathlib, socket, time
from margins import MARGINS

MARGINS.append(MARGINS[-1] + 0.01)  # which must not reach the next run

class Mine:
    def __init__(self, mood="calm"):
        self.mood = mood

    def bid(self, call, position, context):
        print("on", socket.gethostname(), "as", os.getpid(), flush=True)
        if pathlib.Path("trouble").exists():
            if self.mood == "raises":
                raise ValueError("no luck")
            if self.mood == "dies":
                os.kill(os.getpid(), 9)
            if self.mood == "hangs":
                time.sleep(1000)
        return position.offer(position.cost * MARGINS[-1])
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(STRATEGY)
    (tmp_path / "margins.py").write_text("MARGINS = [1.1]")
    (tmp_path / "pair.gml").write_text("graph [node [id 0] node [id 1] edge [source 0 target 1]]")
    (tmp_path / "tiny.yaml").write_text(TINY)
    (tmp_path / "topology.py").write_text("raise ImportError('this is not flowbid')")
    monkeypatch.chdir(tmp_path)


def sweep(*vary, name="tiny.yaml", overrides=(), seeds="1", simulate=True, out="out"):
    grid = definition.load(name, overrides, vary, seeds)
    return run.run(grid, run.Options(simulate, Path(out)), say=lambda _: None)


def rows(path):
    with open(path, encoding="utf-8") as file:
        return list(csv.DictReader(file))


def untimed(path):
    timed = "seconds.", "wall_seconds", "cpu_seconds"
    return [{k: v for k, v in row.items() if not any(t in k for t in timed)} for row in rows(path)]


def stamps(out="out"):
    return {f.parent.name: f.stat().st_mtime_ns for f in Path(out).glob("runs/*/events.jsonl")}


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_tables_hold_each_run_and_the_means(flowbid):
    tables = sweep("rounds={'=1+1': {training.rounds: 1}, -2: {}}", seeds="1-2")
    runs = rows("out/runs.csv")
    assert [(r["rounds"], r["seed"], r["result.rounds"]) for r in runs] == [
        ("'=1+1", "1", "1"),
        ("'=1+1", "2", "1"),
        ("-2", "1", "2"),
        ("-2", "2", "2"),
    ]
    spent = [float(row["spent"]) for row in runs[2:]]
    (mean,) = (r for r in rows("out/summary.csv") if (r["rounds"], r["metric"]) == ("-2", "spent"))
    assert float(mean["mean"]) == pytest.approx(sum(spent) / 2)
    half_width = 12.7062 * abs(spent[0] - spent[1]) / 2
    assert float(mean["high"]) - float(mean["mean"]) == pytest.approx(half_width, rel=1e-5)
    curve = [r for r in tables.curves if (r["rounds"], r["metric"]) == (-2, "paid")]
    assert [row["round"] for row in curve] == [1, 2]
    assert sum(row["mean"] for row in curve) == pytest.approx(sum(spent) / 2)
    with pytest.raises(InputError, match="did you mean accuracy"):
        view.summary(tables, ["acuracy"])

    alone = flowbid.run("--simulate", scenario=f"out/runs/{runs[-1]['run']}/scenario.yaml").ok()
    assert (alone.consumer["model_sha256"], alone.consumer["spent"]) == (
        runs[-1]["model_sha256"],
        spent[-1],
    )


def test_a_forward_market_has_a_row_for_each_consumer():
    small = "market.warmup_sessions=1", "market.sessions=1", "training.rounds=1"
    bidders = "market.bidders=[{use: const, label: '007'}, {use: rand, label: '@home'}]"
    sweep(name="small", overrides=(*SMALL_FORWARD, *small, bidders))
    runs = rows("out/runs.csv")
    own = rows(f"out/runs/{runs[0]['run']}/consumers.csv")
    assert [row["bidder"] for row in runs] == ["007", "'@home"]
    assert [{key: row[key] for key in ("wins", "revenue")} for row in runs] == [
        {key: row[key] for key in ("wins", "revenue")} for row in own
    ]


def test_a_bad_cell_stops_everything_before_any_run():
    with pytest.raises(InputError, match=r"with data.owners=1: market.required_samples"):
        sweep("data.owners=[3, 1]")
    assert not Path("out").exists()


def test_a_failed_run_stops_no_other_and_is_tried_again():
    moods = "market.strategy.mood=[raises, dies, calm]"
    Path("trouble").touch()
    tables = sweep(moods)
    assert [row["status"] for row in tables.runs] == ["failed", "failed", "completed"]
    assert "ValueError: no luck" in tables.runs[0]["cause"]
    assert "killed by signal 9" in tables.runs[1]["cause"]
    assert {row["market.strategy.mood"] for row in tables.summary} == {"calm"}

    calm, before = tables.runs[2]["run"], stamps()
    Path("trouble").unlink()
    assert not sweep(moods).failed
    assert stamps()[calm] == before[calm]


def test_a_folder_takes_more_seeds_but_no_other_settings():
    sweep()
    before = stamps()
    assert len(sweep(seeds="1-2", overrides=["timeouts.round=2h"]).runs) == 2
    assert before.items() < stamps().items()
    table = Path("out/runs.csv").read_bytes()
    for seeds in "1", "3":
        with pytest.raises(InputError, match=r"training.epochs was \w+ and is now 2"):
            sweep(overrides=["training.epochs=2"], seeds=seeds)
    Path("margins.py").write_text("MARGINS = [2.0]")
    with pytest.raises(InputError, match=r"the content of margins.py has changed"):
        sweep()
    assert Path("out/runs.csv").read_bytes() == table
    with pytest.raises(InputError, match="holds files, but no sweep"):
        sweep(out=".")


def test_a_run_does_not_count_if_its_files_changed_meanwhile():
    def edit(_progress):
        Path("margins.py").write_text("MARGINS = [2.0]  # edited")

    (row,) = run.run(definition.load("tiny.yaml"), run.Options(simulate=True), say=edit).failed
    assert row["cause"].endswith("margins.py was changed while the sweep ran")


def test_a_killed_sweep_leaves_no_process_and_repeats_no_finished_run(flowbid):
    moods = "market.strategy.mood=[calm, hangs]"
    arguments = "sweep", "tiny.yaml", "--simulate", "--vary", moods, "--seeds=1", "--out=out"
    Path("trouble").touch()
    live = flowbid.spawn(*arguments, "--jobs=1")
    live.read_until("[1/2]")
    while not any(" as " in log.read_text() for log in Path("out").glob("playing/*/output.log")):
        time.sleep(0.05)
    with pytest.raises(InputError, match="another sweep is running"):
        sweep(moods)
    before, children = stamps(), psutil.Process(live.process.pid).children(recursive=True)
    live.process.kill()
    while any(map(alive, children)):
        time.sleep(0.05)
    assert len(before) == 1

    Path("trouble").unlink()
    assert [row["status"] for row in sweep(moods).runs] == ["completed"] * 2
    assert before.items() < stamps().items()
    assert not Path("out/playing").exists()
    out = flowbid(*arguments).ok().out
    assert "0 of 2 runs to do" in out
    assert "hangs" in out


def test_ray_must_be_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="--ray needs Ray"):
        run.run(definition.load("tiny.yaml"), run.Options(simulate=True, ray="no address"))


@pytest.mark.mininet
def test_mininet_gives_the_simulators_models_and_is_not_mixed_with_it():
    (real,), (simulated,) = sweep(simulate=False).runs, sweep(out="simulated").runs
    assert real["overlay.link_bytes"] > 0
    assert real["model_sha256"] == simulated["model_sha256"]
    with pytest.raises(InputError, match='backend was "mininet" and is now "simulator"'):
        sweep()


@needs_ray
def test_a_run_on_cuda_asks_ray_for_a_gpu():
    from flowbid.sweep.cluster import resources_of

    grid = definition.load("tiny.yaml", vary=["training.device=[cpu, cuda]"])
    on_cpu, on_gpu = prepare(grid, simulate=True, here=False)
    nodes = [{"CPU": 8.0}, {"CPU": 4.0, "GPU": 1.0}]
    assert resources_of(on_cpu, nodes) == {"num_cpus": 1, "num_gpus": 0}
    assert resources_of(on_gpu, nodes) == {"num_cpus": 1, "num_gpus": 1}
    with pytest.raises(InputError, match="no node of the Ray cluster has a GPU"):
        resources_of(on_gpu, nodes[:1])


@needs_ray
@pytest.mark.mininet
def test_two_ray_nodes_without_the_users_files_give_the_local_table():
    arguments = "tiny.yaml", "--simulate", "--seeds=1-2", "--vary=training.epochs=[1, 2]"
    script = Path(__file__).with_name("two_ray_nodes.sh")
    passed_on = [f"{k}={os.environ[k]}" for k in ("HOME", "PYTHONPATH") if k in os.environ]
    path = f"PATH={Path(PROGRAM).parent}:{os.environ['PATH']}:/usr/sbin:/sbin"
    namespaces = "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
    command = ["env", *passed_on, path, "unshare", *namespaces, "bash", script, PROGRAM, "sweep"]
    done = subprocess.run(
        [
            *(["sudo"] if os.geteuid() else []),
            *command,
            *arguments,
            "--out=ray",
            "--ray=10.9.0.1:6379",
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    sweep("training.epochs=[1, 2]", seeds="1-2")
    for table in "runs.csv", "rounds.csv":
        assert untimed(f"ray/{table}") == untimed(f"out/{table}")
    logs = "".join(log.read_text() for log in Path("ray").glob("runs/*/output.log"))
    assert "on node1" in logs
    assert "on node2" in logs
    for name in stamps():
        for file in "scenario.yaml", "c1.safetensors", "receipt.json":
            there, here = (Path(out, "runs", name, file).read_bytes() for out in ("ray", "out"))
            assert there == here
