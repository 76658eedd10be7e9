"""The models that a run leaves in its folder."""

import functools
import hashlib
import json
import signal

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import flowbid as api
from fl_nodes.workload import Workload
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from tests.fl_nodes.training.test_own_models import FILE, FLOATS, LABELS

SCENARIO = """
network: {topology: gabriel/5/0}
data: {dataset: arrays, path: data.npz, owners: 2, samples: 10, validation: 10}
training: {rounds: 2}
market: {required_samples: 20}
"""


@pytest.fixture
def scenario(flowbid):
    arrays = {"x_train": FLOATS, "y_train": LABELS, "x_test": FLOATS, "y_test": LABELS}
    np.savez(flowbid.folder / "data.npz", **arrays)
    return flowbid.write("scenario.yaml", SCENARIO)


@pytest.fixture
def run(flowbid, scenario):
    def run(model, *arguments, how=flowbid.run, **options):
        chosen = f"training.model={FILE}:{model}"
        return how("--simulate", "--no-report", chosen, *arguments, scenario=scenario, **options)

    return run


def test_a_small_frozen_part_is_in_the_models_file(run):
    state = load_file(run("Probe").ok().folder / "c1.safetensors")
    assert sorted(state) == ["0.bias", "0.weight", "1.bias", "1.weight", "mask"]


def test_a_large_frozen_part_costs_no_byte_and_is_saved_once(run):
    heavy, plain = run("Heavy").ok(), run("tiny").ok()
    file = heavy.folder / "c1.safetensors"
    assert sorted(load_file(file)) == ["bias", "weight"]
    assert heavy.consumer["model_sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    sent = [int(x.rows("rounds")[-1]["predicted_link_bytes"]) for x in (heavy, plain)]
    assert sent[0] == pytest.approx(sent[1], abs=50)
    state = api.load(heavy.folder).model()
    assert torch.equal(state.pop("table"), torch.ones(12, 250_000))
    torch.testing.assert_close(state, api.load(plain.folder).model(), rtol=0, atol=0)


def test_a_prediction_needs_the_frozen_weights_of_the_run(run, flowbid):
    base = flowbid.write("base.txt", "2")
    folder = run("Heavy", f"training.model.file={base}", "training.epochs=20").ok().folder
    assert api.load(folder).predict(FLOATS).tolist() == LABELS.tolist()
    base.write_text("3")
    with pytest.raises(api.InputError, match="frozen weights of Heavy are not those"):
        api.load(folder).predict(FLOATS)


def test_a_run_resumes_only_with_its_frozen_weights(run, flowbid):
    base = flowbid.write("base.txt", "2")
    stopped = run("Heavy", "--cli", "training.model.file=base.txt", typed="step\nexit\n").ok()
    base.write_text("3")
    assert "changed since the run began" in flowbid("run", "--resume", stopped.folder).error(2)


def test_a_models_own_form_is_never_out_of_date(run, flowbid):
    def agrees(folder):
        bias = json.loads((folder / "c1/bias.json").read_text())
        return bias == load_file(folder / "c1.safetensors")["bias"].tolist()

    stopped = run("Exported", "--cli", "training.rounds=4", typed="step\nexit\n").ok()
    assert agrees(stopped.folder)
    live = flowbid.spawn("run", "--resume", stopped.folder, "--cli", "--no-report")
    live.ask("step")
    live.process.send_signal(signal.SIGKILL)
    live.wait()
    assert not (stopped.folder / "c1").exists()
    flowbid("run", "--resume", stopped.folder, "--no-report").ok()
    assert agrees(stopped.folder)
    assert not [file for file in stopped.folder.iterdir() if file.name.startswith((".", "frozen"))]


def test_a_failure_to_save_it_keeps_the_results_and_no_half_folder(run):
    failed = run("Unsavable")
    assert "saving the model failed: ValueError: no config" in failed.error(1, last=True)
    assert len(failed.rows("rounds")) == 2
    assert [file.name for file in failed.folder.glob("*c1*")] == ["c1.safetensors"]


@pytest.mark.parametrize("name", ["c1/notes.txt", "frozen.safetensors"])
def test_neither_is_written_over(run, flowbid, name):
    (flowbid.folder / "out").mkdir()
    flowbid.write(f"out/{name}", "mine")
    assert "already holds" in run("Exported", out="out").error(2)


def test_a_function_of_a_script_is_a_model(scenario, tmp_path):
    def sized(shape, classes, width=3):
        return nn.Sequential(nn.Linear(shape[0], width), nn.Linear(width, classes))

    models = {2: functools.partial(sized, width=2), 5: lambda: sized((4,), 3, 5)}
    for width, model in models.items():
        changes = {"training.model": model}
        done = api.run(scenario, changes, simulate=True, report=False, out=tmp_path / str(width))
        assert done.model()["0.weight"].shape == (width, 4)


@pytest.mark.parametrize(
    ("changes", "rates"),
    [
        ([f"training.trainer={FILE}:Rated"], [0.25, 0.25]),
        ([f"training.trainer={FILE}:Rated", "training.learning_rate=0.5"], [0.5, 0.5]),
        (
            ["training.trainer=adam", f"population.all={{count: 2, trainer: '{FILE}:Rated'}}"],
            [0.25, 0.25],
        ),
    ],
)
def test_the_learning_rate_is_the_trainers_unless_it_is_set(scenario, changes, rates):
    resolved = resolve(loader.load(str(scenario), changes)).scenario
    owners = ["o1", "o2"]
    trainers = {owner: {"use": f"{FILE}:Rated"} for owner in owners}
    workload = Workload(0, resolved.data, resolved.training, owners, trainers=trainers)
    weights = workload.fresh(0)
    results = [workload.train(o, workload.trainer(o), 1, weights, workload.task) for o in owners]
    assert [result.update[0] for result in results] == pytest.approx(rates)
