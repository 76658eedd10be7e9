"""LEAF's folders, a user's torch Dataset, and grey images of floats."""

import json

import numpy as np
import pytest
import torch

from fl_nodes.settings import DataSettings
from fl_nodes.training.models import MODEL
from flowbid_core.errors import InputError

MINE = """
import torch
from torch.utils.data import Dataset, IterableDataset, TensorDataset

class Plain(Dataset):
    def __init__(self, size=50):
        self.size = size
    def __len__(self):
        return self.size
    def __getitem__(self, index):
        return torch.tensor([index, 1], dtype=torch.bfloat16), index % 2

class Vision(Plain):
    def __init__(self, root, train=True):
        self.size = int(open(f"{root}/{'train' if train else 'test'}.txt").read())

class Ragged(Plain):
    def __getitem__(self, index):
        return torch.zeros(1 + index), 0

class Named(Plain):
    def __getitem__(self, index):
        return {"x": 1, "y": 0}

class Endless(IterableDataset):
    pass

class Pair:
    def load(self, path):
        return Plain(7), TensorDataset(torch.zeros(3, 2), torch.ones(3))
"""


def load(dataset, path=None):
    return DataSettings(dataset=dataset, path=path).resolve().load()


def write(folder, name, **users):
    (folder / name).parent.mkdir(exist_ok=True)
    data = {user: {"x": x, "y": y} for user, (x, y) in users.items()}
    (folder / name).write_text(json.dumps({"users": list(users), "user_data": data}))


def test_leaf_joins_its_files_and_keeps_the_users(tmp_path):
    write(tmp_path, "train/part_10.json", b=([[0.5] * 784], [2]), idle=([], []))
    write(tmp_path, "train/part_2.json", a=([[1] * 784, [0] * 784], [0, 1]))
    write(tmp_path, "test/part.json", a=([[0.25] * 784], [1]))
    dataset = load("leaf", tmp_path)
    assert dataset.shape == (1, 28, 28)
    assert dataset.train.read()[:, 0, 5, 5].tolist() == [1, 0, 0.5]
    assert (dataset.train.owners.tolist(), dataset.test.labels.tolist()) == (list("aab"), [1])


def test_leaf_makes_strings_a_language_task_and_holds_out_a_test_set(tmp_path):
    write(tmp_path, "all_data/part.json", lear=(["to b"] * 5, ["e"] * 5))
    dataset = load("leaf", tmp_path).encoded("tokens")
    assert (len(dataset.train.labels), len(dataset.test.labels), dataset.classes) == (4, 1, 5)
    assert dataset.encoder.text(dataset.train.read()[0]) == "to b"
    assert dataset.encoder.text(dataset.train.labels[0]) == "o be"


@pytest.mark.parametrize(
    ("user", "said"),
    [
        ((["000001.jpg"], [1]), "x holds '000001.jpg'"),
        (([[1], [1, 2]], [0, 1]), "its examples differ in length"),
        (([[1]], [0, 1]), "x has 1 examples, and y 2"),
        (([[1, 2]], [0]), r"its inputs have the shape \(2,\)"),
    ],
)
def test_leaf_names_what_it_cannot_read(tmp_path, user, said):
    write(tmp_path, "train/part.json", fine=([[1]], [0]), odd=user)
    with pytest.raises(InputError, match=f"part.json, user odd: {said}"):
        load("leaf", tmp_path)


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return f"{tmp_path}/mine.py"


def test_a_torch_dataset_gets_a_test_set(mine):
    dataset = load({"use": f"{mine}:Plain", "size": 20})
    train, test = dataset.train.read()[:, 0], dataset.test.read()[:, 0]
    assert (len(test), sorted([*train, *test])) == (4, list(range(20)))
    assert (dataset.train.labels == train % 2).all()


def test_a_torch_dataset_may_have_its_own_test_set(mine, tmp_path):
    (tmp_path / "train.txt").write_text("7")
    (tmp_path / "test.txt").write_text("3")
    for dataset in load(f"{mine}:Vision", tmp_path), load(f"{mine}:Pair"):
        assert (len(dataset.train.labels), len(dataset.test.labels)) == (7, 3)


@pytest.mark.parametrize(
    ("name", "path", "said"),
    [
        ("Ragged", None, r"Ragged\[1\] has the shape \(2,\)"),
        ("Named", None, r"Named\[0\] must be a pair"),
        ("Endless", None, "nor the __len__"),
        ("Plain", "somewhere", "data.path: Plain has no free parameter"),
    ],
)
def test_a_torch_dataset_that_cannot_be_used_is_refused(mine, name, path, said):
    with pytest.raises(InputError, match=said):
        load(f"{mine}:{name}", path)


def test_cnn_takes_grey_images_without_a_channel_axis():
    images = torch.tensor(np.random.default_rng(0).random((2, 16, 16), np.float32))
    bare, full = (MODEL.build({"use": "cnn"}, shape, 3) for shape in [(16, 16), (1, 16, 16)])
    assert torch.equal(bare(images), full(images[:, None]))
