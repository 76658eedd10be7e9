import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fl_nodes import Dataset, Examples
from fl_nodes.settings import TrainingSettings
from fl_nodes.tasks.language import LanguageModel
from fl_nodes.training.learner import Learner
from fl_nodes.training.trainers import Sgd
from flowbid_core.errors import InputError

TASK = LanguageModel()
CHANCES = torch.tensor([[[0.5, 0.25, 0.25]] * 2, [[0.125, 0.125, 0.75]] * 2])
LABELS = torch.tensor([[0, 1], [0, -100]])
TOKENS = np.random.default_rng(0).integers(0, 7, (20, 6))
NETS = """
from torch import nn

class Narrow(nn.Embedding):
    def __init__(self):
        super().__init__(7, 5)

class BothWays(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(7, 4)
        self.gru = nn.GRU(4, 4, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.gru(self.embedding(tokens))
"""


def dataset_of(inputs, labels):
    return Dataset(Examples(inputs, labels), Examples(inputs, labels)).encoded("tokens")


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: (x, None), lambda x: {"logits": x, "a": 0}]
)
def test_the_metrics_are_means_over_the_tokens_that_are_not_padding(wrap):
    outputs = wrap(CHANCES.log())
    kept = TASK.keep(outputs, LABELS)
    assert kept.shape == (2, 2)
    # The right tokens had the chances 1/2, 1/4 and 1/8.
    expected = {"perplexity": 4, "loss": math.log(4), "accuracy": 1 / 3}
    assert TASK.metrics(kept, LABELS) == pytest.approx(expected)
    assert float(TASK.loss(outputs, LABELS)) == pytest.approx(math.log(4))


def test_a_batch_of_padding_has_no_loss_and_a_ruined_model_no_quality():
    assert float(TASK.loss(CHANCES, torch.full((2, 2), -100))) == 0
    ruined = TASK.metrics(torch.tensor([[1e30, 0]]).double(), torch.tensor([[0]]))
    assert ruined["perplexity"] == math.inf
    qualities = [TASK.quality({"loss": loss}) for loss in (0, 1, 9, math.inf)]
    assert qualities == [1, 0.5, 0.1, 0]


def test_labels_that_repeat_the_inputs_as_transformers_takes_them_are_refused():
    dataset = dataset_of(TOKENS, np.where(np.arange(6) < 4, TOKENS, -100))
    with pytest.raises(InputError, match="each label must be the token that follows"):
        Learner(TrainingSettings(task="language-model").resolve(dataset), dataset)


def test_the_default_model_follows_the_task():
    dataset = dataset_of(TOKENS[:, :-1], TOKENS[:, 1:])
    training = TrainingSettings(task="language-model").resolve(dataset)
    assert training.model == {"use": "lstm", "embedding": 8, "hidden": 256, "layers": 2}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("mlp", r"cannot use mlp for language-model.*\(2, 5, 7\).*lstm.*not \(2, 7\)"),
        ("nets.py:Narrow", r"\(2, 5, 7\).*not \(2, 5, 5\)"),
        ("nets.py:BothWays", "depend on later tokens"),
    ],
)
def test_a_model_that_is_no_language_model_is_refused(model, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nets.py").write_text(NETS)
    dataset = dataset_of(TOKENS[:, :-1], TOKENS[:, 1:])
    with pytest.raises(InputError, match=cause):
        Learner(TrainingSettings(task="language-model", model=model).resolve(dataset), dataset)


def test_a_model_with_a_micro_batch_takes_the_same_steps_with_fewer_examples_at_once():
    tokens = torch.tensor(TOKENS)
    task = SimpleNamespace(loss=TASK.loss, epochs=2, batch_size=10, learning_rate=1)

    def trained(micro_batch):
        torch.manual_seed(0)
        model = torch.nn.Embedding(7, 7)
        model.micro_batch = micro_batch
        sizes = set()
        model.register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
        Sgd().train(model, tokens[:, :-1], tokens[:, 1:], task, torch.Generator().manual_seed(0))
        return model.weight, sizes

    (whole, large), (in_parts, small) = trained(None), trained(3)
    assert (large, small) == ({10}, {3, 1})
    torch.testing.assert_close(in_parts, whole)


def test_the_built_in_model_learns_a_text_that_can_be_learnt(flowbid):
    flowbid.write("play.txt", "ANNE:\nabc abc abc\n\nBOB:\nxyz xyz xyz\n\n" * 100)
    run = flowbid.run(
        "--simulate",
        "data={dataset: {use: text, length: 12}, path: play.txt}",
        "training={task: language-model, learning_rate: 2, batch_size: 8, epochs: 3, rounds: 4}",
        "training.model={use: lstm, hidden: 16, layers: 1}",
        "market={mechanism: everyone, reject_below_sigma: null}",
    ).ok()
    assert {row["owner"] for row in run.rows("auctions")} == {"o1", "o2"}
    assert 1 < run.consumer["metrics"]["perplexity"] < 1.6  # a guess among 8 characters gives 8
