"""The scenario's model: checking it, and making copies of it that hold given weights."""

import copy

import safetensors.torch
import torch
from torch import Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.specs import name_of
from fl_nodes.training.flat import Layout, tensors_of
from fl_nodes.training.models import MODEL
from flowbid_core import randomness
from flowbid_core.errors import InputError, blamed_on
from flowbid_core.plugins import PluginSpec

MAX_BYTES = 250 * 10**6  # a message must hold it


class Architecture:
    """Creating one tries the model on `sample`, and raises InputError if they do not fit."""

    def __init__(self, spec: PluginSpec, dataset: Dataset, sample: Tensor) -> None:
        self._spec = spec
        self._shape = dataset.shape
        self._classes = dataset.classes
        self._sample = sample
        name = name_of(spec)
        with blamed_on("training.model", f"run {name} on inputs of the shape {self._shape}"):
            self._template = self._build(seed=0)
            tensors = tensors_of(self._template).values()
            self.model_bytes = sum(tensor.nbytes for tensor in tensors)
            if not any(tensor.requires_grad for tensor in tensors):
                raise InputError(f"training.model: {name} has nothing to train")
            if self.model_bytes > MAX_BYTES:
                raise InputError(f"training.model: {name} is over the limit of {MAX_BYTES:,} bytes")
            used = copy.deepcopy(self._template)
            draws = randomness.draws(lambda: self._run_on_sample(used))
            self.draws_in_scoring = draws or sample.is_cuda  # whose generator is not watched
            with randomness.seeded(0):
                self._run_on_sample(used.train())
            self.layout = Layout(self._template, used, lambda: self._build(seed=1))
            self.layout.require_finite(self._template)

    def fresh(self, seed: int) -> Weights:
        """Return new weights, as the model's constructor draws them."""
        model = self._build(seed)
        self.layout.require_finite(model)
        return self.layout.flatten(model)

    def load(self, weights: Weights) -> nn.Module:
        """Return a new model, so that nothing that a model remembers passes between two uses."""
        torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
        model = copy.deepcopy(self._template)
        self.layout.assign(model, weights)
        return model

    def save(self, weights: Weights) -> bytes:
        """Return the model's state dict as a safetensors file."""
        state = self.load(weights).state_dict()
        return safetensors.torch.save({k: x.cpu().contiguous().clone() for k, x in state.items()})

    def _build(self, seed: int) -> nn.Module:
        with randomness.seeded(seed):
            model = MODEL.build(self._spec, self._shape, self._classes, seed)
            model = model.to(self._sample.device, torch.float32).eval()
            self._run_on_sample(model)  # which also gives lazy layers their weights
        return model

    @torch.no_grad()
    def _run_on_sample(self, model: nn.Module) -> object:
        return model(self._sample.clone())  # a model may write into its input
