"""Models as people write them, and what of them travels."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from fl_nodes import Dataset, Examples, Task
from fl_nodes.datasets.dataset import Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.training import saving
from fl_nodes.training.context import TrainingContext
from fl_nodes.training.learner import Learner
from fl_nodes.training.models import MODEL
from fl_nodes.training.trainers import TRAINER
from flowbid_core.errors import InputError, RunError

FILE = Path(__file__).with_name("own_models.py")
LABELS = np.arange(60) % 3
WHOLE = np.random.default_rng(0).integers(0, 2, (60, 4)) + 5 * np.eye(4, dtype=int)[LABELS]
FLOATS = WHOLE.astype(np.float32)


def own(name, **parameters):
    return {"use": f"{FILE}:{name}", **parameters}


class Setup:
    def __init__(self, model, trainer="sgd", inputs=FLOATS, labels=LABELS):
        examples = Examples(inputs, labels)
        dataset = Dataset(examples, examples)
        self.settings = TrainingSettings(model=model, trainer=trainer).resolve(dataset)
        self.learner = Learner(self.settings, dataset)
        self.architecture = self.learner.architecture
        self.trainer = TRAINER.create(self.settings.trainer)
        self.weights = self.architecture.fresh(1)
        self._shard = Selection(inputs, np.arange(60), labels)
        self._examples = self.learner.preprocessor.evaluation_set(inputs, labels)

    def update(self, rate=0.1, epochs=4, seed=7):
        task, context = (
            Task("m", 0, epochs, 20, rate),
            TrainingContext(seed, "o1", 1, attributes={}),
        )
        return self.learner.train(self.trainer, self.weights, self._shard, task, seed, context)

    def trained(self, **options):
        return self.architecture.load(self.weights + self.update(**options))

    def accuracy(self):
        return self.learner.scorer.quality(self.weights + self.update(epochs=10), self._examples)


def test_what_is_frozen_is_shared_and_the_same_for_every_seed():
    setup = Setup(own("Probe"))
    first, second = (setup.architecture.load(setup.architecture.fresh(n)) for n in (1, 2))
    assert len(setup.weights) == 8 * 3 + 3
    assert first[0].weight.const_data_ptr() == second[0].weight.const_data_ptr()
    assert not torch.equal(first[1].weight, second[1].weight)
    torch.manual_seed(0)
    assert torch.equal(first[0].weight, nn.Linear(4, 8).weight)
    assert torch.equal(first.mask, Setup(own("Probe")).trained().mask)


def test_training_and_scoring_build_no_model(tmp_path):
    (base := tmp_path / "base.txt").write_text("1")
    setup = Setup(own("Heavy", megabytes=1, file=str(base)))
    base.unlink()
    assert setup.accuracy() == 1


def test_the_limit_is_on_what_travels(monkeypatch):
    monkeypatch.setattr("fl_nodes.training.architecture.MAX_BYTES", 60)
    assert len(Setup(own("Heavy", megabytes=1)).weights) == 15
    with pytest.raises(InputError, match="limit of 60 bytes, with 108 to send"):
        Setup(own("Probe"))


@pytest.mark.parametrize("how", ["data", "numpy", "rebind", "unfreeze"])
def test_a_change_to_a_frozen_weight_is_an_error_and_reaches_no_other_job(how):
    setup = Setup(own("Probe"), own("Meddler", how=how))
    before = setup.architecture.load(setup.weights)[0].weight.clone()
    with pytest.raises(RunError, match=re.escape("`travels = ['0.weight']`")):
        setup.update()
    after = setup.architecture.load(setup.weights)[0].weight
    assert torch.equal(after, before)
    assert not after.requires_grad


def test_a_trainer_may_load_the_same_weights_again():
    assert not Setup(own("Probe"), own("Meddler", how="reload")).update().any()


def test_a_buffer_travels_under_a_trainer_that_may_change_it():
    setup = Setup(own("Probe"), own("Meddler", how="buffer"))
    assert setup.update().tolist() == pytest.approx([0] * 27 + [1] * 3)


def test_a_frozen_part_travels_if_the_model_names_it_or_changes_it():
    named = Setup(own("travelling_probe"), own("Meddler", how="data"))
    assert named.update().tolist() == pytest.approx([0] * (27 + 3) + [1] * 32 + [0] * 8)
    taught = Setup(own("Taught"))
    assert taught.update()[15:].all()
    assert len(taught.weights) == 18


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (own("tiny"), 15),
        (own("sized"), 25 + 18),
        (own("sized", width=1), 5 + 6),
        (own("narrow"), 10 + 9),
        (own("positional"), 15),
        (own("passing_on", bias=False), 12),
    ],
)
def test_a_function_is_a_model(model, weights):
    assert len(Setup(model).weights) == weights


def test_an_imported_function_is_a_model(tmp_path):
    (tmp_path / "zoo.py").write_text(FILE.read_text())
    (tmp_path / "net.py").write_text("from zoo import tiny as net")
    assert Setup(f"{tmp_path}/net.py:net").accuracy() == 1


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (own("forgetful"), "forgetful must return an nn.Module, not None"),
        (own("instance"), "instance is built already"),
        (own("tinny"), "has no class or function tinny; did you mean tiny?"),
        (own("sized", width="wide"), "training.model.width: should be a valid integer"),
        (own("sized", depth=2), "training.model.depth: unknown key"),
        (own("mistaken"), "`travels` names teacher"),
    ],
)
def test_a_mistake_is_named(model, said):
    with pytest.raises(InputError, match=re.escape(said)):
        Setup(model)


@pytest.mark.parametrize(
    "model",
    [
        *map(own, ["Mixed", "FromNumpy", "normed", "spectral", "pruned", "locked", "Hooked"]),
        *(own("typed", dtype=dtype) for dtype in ("bfloat16", "float16", "float64")),
        *(own("WithState", kind=kind) for kind in ("dict", "tensor", "object")),
        *(own("Wrapped", form=form) for form in ("tuple", "dict")),
    ],
    ids=lambda model: "-".join(model.values()).rpartition(":")[2],
)
@pytest.mark.parametrize("inputs", [FLOATS, WHOLE], ids=["floats", "whole"])
def test_it_learns_and_comes_back_from_its_file(model, inputs, tmp_path):
    setup = Setup(model, inputs=inputs)
    assert setup.accuracy() == 1
    weights = setup.weights + setup.update()
    (file := tmp_path / "c1.safetensors").write_bytes(setup.architecture.save(weights))
    restored, loaded = setup.architecture.restore(file), setup.architecture.load(weights)
    batch = torch.tensor(inputs)
    torch.testing.assert_close(restored(batch), loaded(batch), rtol=0, atol=0)
    if model.get("kind") != "object":  # which only a pickle could hold
        MODEL.build(model, (4,), 3).load_state_dict(saving.read_state(file))


@pytest.mark.parametrize("form", ["logit", "flat logit"])
def test_one_logit_tells_two_classes_apart(form):
    assert Setup(own("Wrapped", form=form), labels=LABELS % 2).accuracy() == 1


def test_a_model_that_is_built_for_each_job_still_draws_by_the_jobs_seed():
    setup = Setup(own("locked"))
    first, again, other = (setup.update(seed=seed) for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()


def test_whole_numbers_train_as_floats_do():
    whole, floats = Setup(own("tiny"), inputs=WHOLE), Setup(own("tiny"))
    assert whole.update().tobytes() == floats.update().tobytes()
    for model, dtype in (own("tiny"), torch.float32), (own("Bag", sparse=True), torch.int64):
        setup = Setup(model, own("Idle"), WHOLE)
        setup.update()
        assert setup.trainer.dtype == dtype


def test_each_tensor_keeps_its_type():
    model = Setup(own("Mixed")).trained()
    assert (model.body.weight.dtype, model.head.weight.dtype) == (torch.bfloat16, torch.float32)


def test_a_16_bit_models_rounding_is_no_part_of_its_update():
    setup = Setup(own("typed", dtype="bfloat16"), own("Idle"))
    setup.weights = setup.weights + np.float32(1e-4)
    assert not setup.update().any()


def test_steps_that_are_too_small_for_16_bits_add_up():
    half, full = Setup(own("typed", dtype="bfloat16")), Setup(own("typed", dtype="float32"))
    got, wanted = (setup.update(rate=5e-4, epochs=60) for setup in (half, full))
    assert np.linalg.norm(got - wanted) < 0.1 * np.linalg.norm(wanted)


def test_adam_does_not_divide_by_zero_in_float16():
    assert np.isfinite(Setup(own("typed", dtype="float16"), "adam").update(rate=0.001)).all()


@pytest.mark.parametrize(
    "trainer",
    [
        {"use": "sgd", "momentum": 0.9},
        {"use": "sgd", "momentum": 0.5, "weight_decay": 0.1},
        {"use": "fedprox", "mu": 0.5},
        {"use": "adam"},
        {"use": "adamw"},
    ],
    ids=str,
)
def test_sparse_gradients_train_as_dense_ones_do(trainer):
    sparse, dense = (Setup(own("Bag", sparse=x), trainer, WHOLE).update() for x in (True, False))
    assert dense.any()
    np.testing.assert_allclose(sparse, dense, atol=1e-5)


@pytest.mark.parametrize(
    ("trainer", "optimizer", "options"),
    [
        ({"use": "adam"}, torch.optim.Adam, {}),
        ({"use": "adamw"}, torch.optim.AdamW, {}),
        (
            {"use": "adam", "beta1": 0.5, "beta2": 0.9, "eps": 0.01, "weight_decay": 0.1},
            torch.optim.Adam,
            {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1},
        ),
    ],
)
def test_adam_is_torchs_own_with_its_defaults(trainer, optimizer, options):
    setup = Setup(own("Spare"), trainer)
    model = setup.architecture.load(setup.weights)
    steps, generator = optimizer(model.parameters(), **options), torch.Generator().manual_seed(7)
    for _ in range(4):
        for batch in torch.randperm(60, generator=generator).split(20):
            steps.zero_grad()
            scores = model(torch.tensor(FLOATS)[batch])
            nn.functional.cross_entropy(scores, torch.tensor(LABELS)[batch]).backward()
            steps.step()
    wanted = nn.utils.parameters_to_vector(model.parameters()).detach().numpy() - setup.weights
    assert np.array_equal(setup.update(rate=setup.settings.learning_rate), wanted)


def test_adam_does_not_import_torchs_compiler():
    program = (
        f"import sys; from {__name__} import Setup, own; "
        "Setup(own('tiny'), 'adamw').update(); sys.exit('torch._dynamo' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path = {sys.path}; {program}"], check=True
    )
