import numpy as np
import pytest

from fl_nodes import Dataset, Examples
from flowbid_core.errors import InputError


def encoded(train, test, kind):
    parts = (Examples(np.zeros((len(labels), 2)), labels) for labels in (train, test))
    return Dataset(*parts).encoded(kind)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([1, 0, 1], (0, 1)),
        ([2, 1, 2], (1, 2)),
        ([1, -1, 1], (-1, 1)),
        ([1.0, -1.0, 1.0], (-1, 1)),
        ([10**9, 0, 10**9], (0, 10**9)),
        ([True, False, True], (False, True)),
        (["dog", "cat", "dog"], ("cat", "dog")),
        ([b"dog", b"cat", b"dog"], ("cat", "dog")),
        (["é".encode(), b"cat", "é".encode()], ("cat", "é")),
        (np.array(["dog", "cat", "dog"], object), ("cat", "dog")),
        (np.array([2, 1, 2], object), (1, 2)),
        ([[2], [1], [2]], (1, 2)),
        ([[0, 1], [1, 0], [0, 1]], (0, 1)),
        ([[0.0, 1.0], [1.0, 0.0], [0.0, 1.0]], (0, 1)),
    ],
)
def test_classes_are_numbered_from_0_and_keep_their_names(labels, names):
    dataset = encoded(labels, labels[:1], "classes")
    assert dataset.train.labels.tolist() == [1, 0, 1]
    assert dataset.test.labels.tolist() == [1]
    assert dataset.coding.classes == names
    assert dataset.classes == 2


def test_classes_that_count_from_0_keep_their_numbers():
    dataset = encoded([0, 3], [1], "classes")
    assert (dataset.train.labels.tolist(), dataset.classes) == ([0, 3], 4)


def test_one_hot_labels_have_a_class_for_each_column():
    dataset = encoded([[0, 1, 0, 0], [0, 0, 1, 0]], [[0, 1, 0, 0]], "classes")
    assert (dataset.train.labels.tolist(), dataset.classes) == ([1, 2], 4)


def test_targets_are_scaled_by_the_training_examples_alone():
    dataset = encoded([10, 30], [1020], "scaled")
    assert dataset.train.labels.tolist() == [[-1], [1]]
    assert dataset.test.labels.tolist() == [[100]]
    assert dataset.coding.unscale(np.array([0.5])).tolist() == [[25]]


@pytest.mark.parametrize(
    ("labels", "kind", "cause"),
    [
        ([0.5, 1], "classes", "set training.task=regression"),
        ([1, np.nan], "classes", "missing"),
        (np.array(["cat", None], object), "classes", "missing"),
        (np.array(["cat", np.nan], object), "classes", "missing"),
        ([3, 3], "classes", "more than one class"),
        ([0, 0], "classes", "more than one class"),
        ([[1, 1], [0, 1]], "classes", "one-hot"),
        (["1", "high"], "scaled", "not text such as 'high'"),
        ([2, 2], "scaled", "the same in every"),
        ([1, np.inf], "numbers", "infinite"),
        ([1, 2], "tokens", "a row of token numbers"),
    ],
)
def test_labels_that_do_not_suit_the_task_are_refused(labels, kind, cause):
    with pytest.raises(InputError, match=cause):
        encoded(labels, labels, kind)
