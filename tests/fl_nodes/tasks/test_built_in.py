import math

import pytest
import torch

from fl_nodes import Classification, Regression
from fl_nodes.tasks.outputs import main_output

SCORES = torch.tensor([[0.0, 0.0], [math.log(3), 0.0]])


@pytest.mark.parametrize(
    "outputs",
    [SCORES, (SCORES, None), [SCORES], {"aux": 1, "logits": SCORES}, {"mine": SCORES}],
)
def test_the_loss_is_the_mean_cross_entropy_of_the_main_output(outputs):
    loss = Classification().loss(outputs, torch.tensor([0, 1]))
    assert loss.item() == pytest.approx((math.log(2) + math.log(4)) / 2)


def test_a_dict_with_no_known_key_is_refused_by_its_keys():
    with pytest.raises(ValueError, match="returns left, right; call its scores logits"):
        main_output({"left": SCORES, "right": SCORES})


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_one_logit_is_binary_cross_entropy(shape):
    logits, labels = torch.tensor([2.0, -1.0, 0.5]), torch.tensor([1, 0, 0])
    expected = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels.float())
    metrics = Classification().metrics(logits.reshape(shape), labels)
    assert metrics["loss"] == pytest.approx(expected.item())
    assert metrics["accuracy"] == 2 / 3


def test_macro_f1_is_the_mean_over_classes_that_occur_or_are_predicted():
    guesses, labels = torch.tensor([0, 0, 1, 4, 1]), torch.tensor([0, 1, 1, 1, 1])
    metrics = Classification().metrics(torch.eye(6)[guesses], labels)
    assert metrics["macro_f1"] == pytest.approx((2 / 3 + 4 / 6 + 0) / 3)
    assert Classification().quality(metrics) == metrics["accuracy"] == 0.6


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_regression_never_broadcasts_outputs_against_labels(shape):
    labels = torch.tensor([[1.0], [3.0], [5.0], [7.0]])
    outputs = torch.tensor([1.0, 4.0, 5.0, 4.0]).reshape(shape)
    assert Regression().loss(outputs, labels).item() == 2.5
    expected = {"rmse": math.sqrt(2.5), "mae": 1.0, "r2": 0.5}
    assert Regression().metrics(outputs, labels) == pytest.approx(expected)


def test_a_regressions_quality_tells_even_poor_models_apart():
    task, labels = Regression(), torch.tensor([[-1.0], [1.0]])
    guesses = labels, 0 * labels, -labels, -3 * labels
    qualities = [task.quality(task.metrics(guess, labels)) for guess in guesses]
    assert qualities == pytest.approx([1, 1 / 2, 1 / 5, 1 / 17])
