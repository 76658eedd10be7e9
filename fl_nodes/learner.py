"""Training and scoring one architecture, whose weights travel as a flat vector.

Every call works on a model of its own, on one thread, with its own generator. So calls may run
side by side, and give the same bits wherever they run.
"""

import copy

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from fl_nodes.datasets import Examples
from fl_nodes.models import MODELS
from flowbid_core.messages import Task

Weights = NDArray[np.float32]

_MEAN, _DEVIATION = 73.0, 90.0  # of Fashion-MNIST's training pixels
_SCORING_BATCH = 500


class Learner:
    def __init__(self, model: str) -> None:
        torch.set_num_threads(1)
        self._template = MODELS[model]()
        self.model_bytes = sum(parameter.nbytes for parameter in self._template.parameters())

    def fresh(self, seed: int) -> Weights:
        """Return new weights by torch's default rule.

        Torch itself would draw from its global generator, which a user's bidder may be using too.
        """
        generator, model = torch.Generator().manual_seed(seed), copy.deepcopy(self._template)
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                bound = layer.weight[0].numel() ** -0.5
                for parameter in layer.parameters():
                    nn.init.uniform_(parameter, -bound, bound, generator)
        return parameters_to_vector(model.parameters()).detach().numpy()

    def train(self, weights: Weights, shard: Examples, task: Task, seed: int) -> Weights:
        """Return `weights` after plain SGD on `shard`."""
        model, vector = self._load(weights)
        parameters = list(model.parameters())
        inputs, labels = _inputs(shard.images), torch.tensor(shard.labels, dtype=torch.long)
        generator = torch.Generator().manual_seed(seed)
        for _ in range(task.epochs):
            order = torch.randperm(len(labels), generator=generator)
            for batch in order.tensor_split(list(range(0, len(order), task.batch_size))[1:]):
                loss = nn.functional.cross_entropy(model(inputs[batch]), labels[batch])
                gradients = torch.autograd.grad(loss, parameters)
                # By hand, since the first use of torch.optim costs over a second of imports.
                with torch.no_grad():
                    for parameter, gradient in zip(parameters, gradients, strict=True):
                        parameter.sub_(gradient, alpha=task.learning_rate)
        return vector.numpy()

    def accuracy(self, weights: Weights, examples: Examples) -> float:
        model = self._load(weights)[0].eval()
        with torch.no_grad():
            guesses = [
                model(_inputs(examples.images[start : start + _SCORING_BATCH])).argmax(dim=1)
                for start in range(0, len(examples.labels), _SCORING_BATCH)
            ]
        return float(np.mean(torch.cat(guesses).numpy() == examples.labels))

    def save(self, weights: Weights) -> bytes:
        """Return the model's state dict as a safetensors file."""
        state = self._load(weights)[0].state_dict()
        return safetensors.torch.save({name: tensor.clone() for name, tensor in state.items()})

    def _load(self, weights: Weights) -> tuple[nn.Module, Tensor]:
        """Return a fresh model, and the vector of which its parameters are views."""
        torch.set_num_threads(1)  # the maths libraries keep this setting for each calling thread
        model, vector = copy.deepcopy(self._template), torch.tensor(weights)
        vector_to_parameters(vector, model.parameters())
        return model, vector


def _inputs(images: NDArray[np.uint8]) -> Tensor:
    return torch.tensor(images, dtype=torch.float32).sub_(_MEAN).div_(_DEVIATION).unsqueeze(1)
