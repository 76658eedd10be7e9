"""Models and trainers as people write them, for four inputs and three classes."""

import copy
import functools
import json
import threading
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune


class Probe(nn.Sequential):
    def __init__(self, width: int = 8):
        super().__init__(nn.Linear(4, width).requires_grad_(False), nn.Linear(width, 3))
        self.register_buffer("mask", torch.rand(3))

    def forward(self, x):
        return super().forward(x) + self.mask


class Heavy(nn.Linear):
    """Its frozen part is of `megabytes`, and is read from `file` if there is one."""

    def __init__(self, megabytes: int = 12, file: str = ""):
        super().__init__(4, 3)
        fill = float(Path(file).read_text()) if file else 1.0
        self.table = nn.Parameter(torch.full((megabytes, 250_000), fill), requires_grad=False)


class Exported(Heavy):
    def save_pretrained(self, folder):
        Path(folder, "bias.json").write_text(json.dumps(self.bias.tolist()))


class Unsavable(Heavy):
    def save_pretrained(self, folder):
        Path(folder, "half").touch()
        raise ValueError("no config")


class Taught(nn.Linear):
    """Its frozen teacher follows it in each pass."""

    def __init__(self):
        super().__init__(4, 3)
        self.teacher = nn.Parameter(self.bias.detach().clone(), requires_grad=False)

    def forward(self, x):
        if self.training:
            self.teacher.data.lerp_(self.bias.data, 1.0)
        return super().forward(x)


class Meddler:
    def __init__(self, how: str):
        self.how = how

    def train(self, model, inputs, labels, task, rng):
        frozen = model[0].weight
        match self.how:
            case "data":
                frozen.data.add_(1)
            case "numpy":
                frozen.numpy()[:] = 0
            case "rebind":
                frozen.data = frozen.data + 1
            case "unfreeze":
                model.requires_grad_()
                task.loss(model(inputs), labels).backward()
                frozen.data -= frozen.grad
            case "reload":
                model.load_state_dict(copy.deepcopy(model.state_dict()))
            case "buffer":
                model.mask += 1


class Rated:
    default_learning_rate = 0.25

    def train(self, model, inputs, labels, task, rng):
        for parameter in model.parameters():
            parameter.data += task.learning_rate


class Idle:
    def train(self, model, inputs, labels, task, rng):
        self.dtype = inputs.dtype


def travelling_probe():
    model = Probe()
    model.travels = ["0"]
    return model


def mistaken():
    model = Probe()
    model.travels = ["teacher"]
    return model


def tiny():
    return nn.Linear(4, 3)


def sized(shape, classes, width: int = 5):
    return nn.Sequential(nn.Linear(shape[0], width), nn.Linear(width, classes))


def passing_on(**options):
    return nn.Linear(4, 3, **options)


def forgetful():
    nn.Linear(4, 3)


narrow = functools.partial(sized, width=2)
positional = functools.partial(nn.Linear, 4, 3)
instance = nn.Linear(4, 3)


def typed(dtype: str):
    return nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Linear(8, 3)).to(
        getattr(torch, dtype)
    )


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 8, dtype=torch.bfloat16), nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.body(x).float())


class FromNumpy(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)
        self.register_buffer("mean", torch.from_numpy(np.zeros(4)))

    def forward(self, x):
        return super().forward(x - self.mean)


class Wrapped(nn.Linear):
    def __init__(self, form: str):
        super().__init__(4, 1 if "logit" in form else 3)
        self.form = form

    def forward(self, x):
        scores = super().forward(x)
        forms = {"tuple": (scores, x), "dict": {"x": x, "logits": scores}, "logit": scores}
        return forms.get(self.form, scores[:, 0])


class WithState(nn.Linear):
    def __init__(self, kind: str = "dict"):
        super().__init__(4, 3)
        self.state = {"dict": {"version": 2}, "tensor": torch.ones(2), "object": object()}[kind]

    def get_extra_state(self):
        return self.state

    def set_extra_state(self, state):
        self.state = state


def normed():
    return parametrizations.weight_norm(nn.Linear(4, 3))


def spectral():
    return nn.Sequential(parametrizations.spectral_norm(nn.Linear(4, 8)), nn.Linear(8, 3))


def pruned():
    return prune.random_unstructured(nn.Linear(4, 3), "weight", 1)


def locked():
    model = nn.Sequential(nn.Dropout(0.1), nn.Linear(4, 3))
    model.lock = threading.Lock()
    return model


class Hooked(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 3)
        self.run = lambda x: self.head(x)

    def forward(self, x):
        return self.run(x)


class Bag(nn.Module):
    def __init__(self, sparse: bool):
        super().__init__()
        self.bag = nn.EmbeddingBag(20, 3, mode="sum", sparse=sparse)

    def forward(self, x):
        return self.bag(x)


class Spare(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
        self.unused = nn.Parameter(torch.ones(2))
