import math

import pytest
import torch

from fl_nodes.tasks.classification import Classification

TASK = Classification(classes=2)


def test_the_loss_is_the_mean_cross_entropy():
    outputs = torch.tensor([[0.0, 0.0], [math.log(3), 0.0]])
    expected = (math.log(2) + math.log(4)) / 2
    assert TASK.loss(outputs, torch.tensor([0, 1])).item() == pytest.approx(expected)


def test_the_totals_of_pieces_add_up_to_the_accuracy():
    one_of_one = TASK.totals(torch.tensor([[2.0, 1]]), torch.tensor([0]))
    one_of_three = TASK.totals(torch.tensor([[0.0, 1]] * 3), torch.tensor([0, 0, 1]))
    metrics = TASK.metrics(one_of_one + one_of_three)
    assert metrics == {"accuracy": 0.5}
    assert TASK.quality(metrics) == 0.5


def test_outputs_of_another_shape_are_described():
    assert TASK.problem_in(torch.zeros(3, 2), examples=3) is None
    assert "(3, 2), not (3,)" in TASK.problem_in(torch.zeros(3), examples=3)
    assert "not tuple" in TASK.problem_in((), examples=3)
