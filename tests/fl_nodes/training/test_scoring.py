import threading

import numpy as np
import pytest
import torch

from fl_nodes import Dataset, Examples
from fl_nodes.settings import TrainingSettings
from fl_nodes.tasks.language import LanguageModel
from fl_nodes.training.learner import Learner
from flowbid_core import cores

WIDE = """
from torch import nn

class Wide(nn.Sequential):
    def __init__(self, tokens: int):
        super().__init__(nn.Embedding(10, 2), nn.Linear(2, tokens))
"""
TOKENS = np.random.default_rng(0).integers(0, 10, (300, 51))


@pytest.mark.parametrize(
    ("tokens", "count", "batches"),
    [(10, 300, [125, 125, 50]), (25_000, 7, [3, 3, 1])],  # 2 kB and 5 MB an example
)
def test_large_outputs_are_scored_in_small_batches_that_the_cores_share(
    tokens, count, batches, tmp_path, monkeypatch
):
    seen = []
    keep = LanguageModel.keep

    def noting(self, outputs, labels):
        seen.append((len(outputs), threading.current_thread() is threading.main_thread()))
        return keep(self, outputs, labels)

    monkeypatch.setattr(LanguageModel, "keep", noting)
    (tmp_path / "wide.py").write_text(WIDE)
    examples = Examples(TOKENS[:count, :-1], TOKENS[:count, 1:])
    dataset = Dataset(examples, examples).encoded("tokens")
    model = {"use": f"{tmp_path}/wide.py:Wide", "tokens": tokens}
    learner = Learner(TrainingSettings(task="language-model", model=model), dataset)
    weights = learner.architecture.fresh(1)
    (piece,) = learner.preprocessor.evaluation_set(examples.inputs, examples.labels)
    scores = []
    for available in 1, 3:
        monkeypatch.setattr(cores, "available", lambda available=available: available)
        seen.clear()
        scores.append(learner.scorer.metrics(weights, [piece]))
        is_shared = available > 1 and tokens > 10
        assert sorted(seen, reverse=True) == [(size, not is_shared) for size in batches]
    assert scores[0] == scores[1]
    with torch.no_grad():
        chances = learner.architecture.load(weights)(torch.arange(10)).log_softmax(1)
    loss = -float(chances[piece.inputs, piece.labels].mean())
    assert scores[0]["loss"] == pytest.approx(loss, rel=1e-5)
