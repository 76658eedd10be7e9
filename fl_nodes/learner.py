"""Training and scoring one architecture, whose weights travel as a flat vector.

Every call keeps to one thread, with that thread's own model and a generator of its own. So calls
may run side by side, and give the same bits wherever they run.
"""

import copy
import threading
from typing import NamedTuple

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


class Tensors(NamedTuple):
    """Examples as a model takes them, at four times the memory."""

    inputs: Tensor
    labels: Tensor

    @classmethod
    def of(cls, examples: Examples) -> "Tensors":
        torch.set_num_threads(1)
        inputs = torch.tensor(examples.images, dtype=torch.float32).sub_(_MEAN).div_(_DEVIATION)
        return cls(inputs.unsqueeze(1), torch.tensor(examples.labels, dtype=torch.long))


class Learner:
    def __init__(self, model: str) -> None:
        torch.set_num_threads(1)
        self._template = MODELS[model]()
        self._per_thread = threading.local()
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

    def train(self, weights: Weights, shard: Tensors, task: Task, seed: int) -> Weights:
        """Return `weights` after plain SGD on `shard`."""
        model, vector = self._load(weights)
        parameters = list(model.train().parameters())
        generator = torch.Generator().manual_seed(seed)
        for _ in range(task.epochs):
            order = torch.randperm(len(shard.labels), generator=generator)
            batches = (torch.split(part.index_select(0, order), task.batch_size) for part in shard)
            for inputs, labels in zip(*batches, strict=True):
                loss = nn.functional.cross_entropy(model(inputs), labels)
                gradients = torch.autograd.grad(loss, parameters)
                # By hand, since the first use of torch.optim costs over a second of imports.
                with torch.no_grad():
                    torch._foreach_sub_([*parameters], gradients, alpha=task.learning_rate)
        return vector.numpy().copy()

    def accuracy(self, weights: Weights, examples: Tensors) -> float:
        model = self._load(weights)[0].eval()
        with torch.inference_mode():
            guesses = [
                model(batch).argmax(dim=1) for batch in torch.split(examples.inputs, _SCORING_BATCH)
            ]
        return int((torch.cat(guesses) == examples.labels).sum()) / len(examples.labels)

    def save(self, weights: Weights) -> bytes:
        """Return the model's state dict as a safetensors file."""
        state = self._load(weights)[0].state_dict()
        return safetensors.torch.save({name: tensor.clone() for name, tensor in state.items()})

    def _load(self, weights: Weights) -> tuple[nn.Module, Tensor]:
        """Return this thread's model, and the vector of which its parameters are views."""
        own = self._per_thread
        if not hasattr(own, "model"):
            torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
            own.model, own.vector = copy.deepcopy(self._template), torch.empty(len(weights))
            vector_to_parameters(own.vector, own.model.parameters())
        np.copyto(own.vector.numpy(), weights)
        return own.model, own.vector
