"""The scenario's model: checking it, and making copies of it that hold given weights.

The model is built once, with the seed 0, and that decides its frozen part for the whole run.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.datasets.preparation import Preparation
from fl_nodes.specs import name_of
from fl_nodes.training import saving
from fl_nodes.training.flat import Layout
from fl_nodes.training.frozen import Frozen, travelling, written_by
from fl_nodes.training.models import MODEL
from fl_nodes.training.template import Template
from flowbid_core import randomness
from flowbid_core.errors import InputError, blamed_on, describe
from flowbid_core.plugins import PluginSpec

MAX_BYTES = 250 * 10**6  # a message must hold what travels
MOST_FROZEN_BYTES_SAVED = 10 * 10**6  # more would slow each round down


class Architecture:
    """Creating one tries the model on `sample`, and raises InputError if they do not fit.

    `with_buffers` says that the trainer may change buffers, so that they must travel.
    """

    def __init__(
        self,
        spec: PluginSpec,
        dataset: Dataset | Preparation,
        sample: Tensor,
        with_buffers: bool = False,
    ) -> None:
        self._spec = spec
        self._shape = dataset.shape
        self._classes = dataset.classes
        self._sample = sample
        name = name_of(spec)
        with blamed_on("training.model", f"run {name} on inputs of the shape {self._shape}"):
            self._input_type = sample.dtype
            model = self._build(seed=0)
            self._template = Template(model, lambda: self._build(seed=0))
            used = self._template.copy()
            draws = randomness.draws(lambda: self._run_on_sample(used))
            self.draws_in_scoring = draws or sample.is_cuda  # whose generator is not watched
            with randomness.seeded(0):
                written = written_by(self._run_on_sample, used.train())
            trained = [p for p in model.parameters() if p.requires_grad]
            if not trained:
                raise InputError(f"training.model: {name} has nothing to train")
            if any(p.is_complex() for p in trained):
                raise InputError(f"training.model: {name} has complex weights, which cannot travel")
            names = travelling(model, written, with_buffers)
            self.frozen = Frozen(model, names)
            state = model.state_dict()
            self.model_bytes = 4 * sum(state[name].numel() for name in names)
            if self.model_bytes > MAX_BYTES:
                raise InputError(
                    f"training.model: {name} is over the limit of {MAX_BYTES:,} bytes, with "
                    f"{self.model_bytes:,} to send; what is frozen does not count"
                )
            self.layout = Layout(model, names, used, lambda: self._build(seed=1))
            self.layout.require_finite(model)

    def fresh(self, seed: int) -> Weights:
        """Return new weights, as the model's constructor draws them."""
        model = self._build(seed) if seed else self._template.model
        self.layout.require_finite(model)
        return self.layout.flatten(model)

    def load(self, weights: Weights) -> nn.Module:
        """Return a new model, so that nothing that a model remembers passes between two uses.

        It may seed the global generators, so call it before a seeded block and not within one.
        """
        torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
        model = self._template.copy()
        self.layout.assign(model, weights)
        return model

    def update(self, model: nn.Module, weights: Weights) -> Weights:
        """Return what training has added to a model that was loaded with `weights`."""
        self.frozen.require_unchanged(model)
        return self.layout.difference(model, weights)

    def as_taken(self, inputs: Tensor) -> Tensor:
        """Return inputs in the type that the model takes. A model does this for itself too."""
        return inputs.to(self._input_type) if inputs.dtype == self._sample.dtype else inputs

    def save(self, weights: Weights) -> bytes:
        """Return the model's state dict as a safetensors file, without a large frozen part."""
        model = self.load(weights)
        state = model.state_dict()
        checksum = None
        if self.frozen.bytes > MOST_FROZEN_BYTES_SAVED:
            state = {name: x for name, x in state.items() if name not in self.frozen.tensors}
            checksum = self.frozen.checksum
        has_own_form = hasattr(model, "save_pretrained")
        return saving.to_bytes(state, saving.Note({}, checksum, has_own_form))

    def save_frozen(self, file: Path) -> bytes:
        """Return the frozen part that `save` left out of `file`, as a safetensors file."""
        return saving.to_bytes(self._left_out_of(file).tensors, saving.Note())

    def restore(self, file: Path) -> nn.Module:
        """Return the whole model that `save` put into `file`, in evaluation mode."""
        model = self._template.copy()
        with blamed_on("training.model", f"load {file} into {name_of(self._spec)}"):
            state = saving.read_state(file)
            missing, unknown = model.load_state_dict(state, strict=False)
            trained = {name for name, p in model.named_parameters() if p.requires_grad}
            if wrong := [*unknown, *(name for name in missing if name in trained)]:
                raise ValueError(f"only one of them has {wrong[0]}")
            self._left_out_of(file)
        return model

    def _left_out_of(self, file: Path) -> Frozen:
        """Raise InputError unless it is what the file's model was trained with."""
        frozen = Frozen(self._template.model, saving.read_state(file))
        checksum = saving.read_note(file).frozen_checksum
        if frozen.tensors and frozen.checksum != checksum:
            raise InputError(
                f"training.model: the frozen weights of {name_of(self._spec)} are not those with "
                f"which {file} was trained"
            )
        return frozen

    def _build(self, seed: int) -> nn.Module:
        with randomness.seeded(seed):
            model = MODEL.build(self._spec, self._shape, self._classes, seed)
            model = model.to(self._sample.device).eval()
            try:
                self._choose_input_type(model)  # which also gives lazy layers their weights
            except Exception:  # its types do not go together, as when numpy made a buffer
                self._choose_input_type(model.float())
        if self._input_type != self._sample.dtype:
            model.register_forward_pre_hook(_Cast(self._sample.dtype, self._input_type))
        return model

    def _choose_input_type(self, model: nn.Module) -> None:
        """Try the data's own type, as an embedding needs, and then those of the model's weights."""
        of_weights = (p.dtype for p in model.parameters() if p.is_floating_point())
        errors = {}
        for dtype in dict.fromkeys([self._input_type, *of_weights]):
            try:
                self._run_on_sample(model, dtype)
            except Exception as error:  # layers differ in what they raise for a wrong type
                errors[dtype] = error
            else:
                self._input_type = dtype
                return
        first, *others = errors.values()
        if not others or isinstance(first, InputError):
            raise first
        causes = "; ".join(f"as {dtype}: {describe(error)}" for dtype, error in errors.items())
        action = f"run {name_of(self._spec)} on inputs of the shape {self._shape}"
        raise InputError(f"training.model: cannot {action}, {causes}")

    @torch.no_grad()
    def _run_on_sample(self, model: nn.Module, dtype: torch.dtype | None = None) -> object:
        return model(self._sample.to(dtype, copy=True))  # a model may write into its input


class _Cast:
    """A hook that gives a model its inputs in another type than the data's."""

    def __init__(self, given: torch.dtype, taken: torch.dtype) -> None:
        self._given = given
        self._taken = taken

    def __call__(self, model: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(
            x.to(self._taken) if isinstance(x, Tensor) and x.dtype == self._given else x
            for x in arguments
        )
