import pytest

from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid_core.errors import InputError
from tests.harness import ROOT

TASKS = """
from fl_nodes import Classification, Metric

class NoLabels(Classification):
    labels = "words"

class NoMetric(Classification):
    metric = "accuracy"

class Misspelt(Classification):
    metric = Metric("macro_f2", better="higher")

class Percent(Classification):
    def quality(self, metrics):
        return 100 * metrics["accuracy"] + 2

class Unreduced(Classification):
    def loss(self, outputs, labels):
        return outputs[:, 0]

class Raises(Classification):
    def metrics(self, outputs, labels):
        return {"accuracy": 1 / 0}
"""


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("NoLabels", "NoLabels.labels must be one of classes, scaled"),
        ("NoMetric", "NoMetric.metric must be a Metric"),
        ("Misspelt", "gives no macro_f2; did you mean macro_f1"),
        ("Percent", "must be from 0 to 1"),
        ("Unreduced", "must return a tensor of one number"),
        ("Raises", "cannot score mlp by Raises: ZeroDivisionError"),
    ],
)
def test_a_mistake_in_a_task_is_named_before_the_run(tmp_path, name, cause):
    (tmp_path / "tasks.py").write_text(TASKS)
    changes = [
        f"data.dataset={ROOT}/examples/spirals.py:Spirals",
        f"training.task={tmp_path}/tasks.py:{name}",
    ]
    with pytest.raises(InputError, match=cause):
        resolve(loader.load("small", changes))
