"""Training and scoring one architecture, whose weights travel as a flat vector.

Each piece of work keeps to one thread, with a model and a generator of its own. So pieces may run
side by side, and give the same bits anywhere. Code that may use a global generator takes turns.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Dataset, Labels, Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.specs import file_of, name_of
from fl_nodes.training import scoring
from fl_nodes.training.flat import FlatCopy, Layout, tensors_of
from fl_nodes.training.models import MODEL
from fl_nodes.training.perceptron import Perceptron, in_blocks
from fl_nodes.training.scoring import PIECE, EvaluationSet, Scorer, Tensors
from fl_nodes.training.trainers import TRAINER, Trainer, forward
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, RunError, blamed_on
from flowbid_core.messages import Task

_SCORING_BATCH = 125
_MAX_BYTES = 250 * 10**6  # a message must hold it


class Local(NamedTuple):
    """What local training gives. There is a `quality` if one was asked for."""

    update: Weights
    quality: float | None


class Learner:
    """Creating one tries the model on the data, and raises InputError if they do not fit."""

    def __init__(self, training: TrainingSettings, dataset: Dataset) -> None:
        torch.set_num_threads(1)
        training.require_device(simulated=True)
        self._training, self._device = training, torch.device(training.device)
        self._shape, self._classes = dataset.shape, dataset.classes
        self._own_model = file_of(training.model) is not None
        self._own_trainer = file_of(training.trainer) is not None
        self._built_in = not (self._own_model or self._own_trainer)
        self.forkable = self._built_in and training.device == "cpu"  # a user's code may keep state
        self.by_hand = Perceptron.stands_for(training)
        # Other models hold much more for each example, which every host would fault in and keep.
        self._scoring_batch = PIECE if training.model["use"] == "mlp" else _SCORING_BATCH
        self._spare: list[FlatCopy | Perceptron] = []

        first = np.arange(2) % len(dataset.train.labels)
        with blamed_on("data.dataset", "read an example"):
            inputs = dataset.train.read(first)
            scale = dataset.scale or (dataset.measure() if inputs.dtype == np.uint8 else None)
            self._scale = scale and (torch.as_tensor(scale.mean), torch.as_tensor(scale.deviation))
            self._sample = self.tensors(inputs, dataset.train.labels[first]).inputs
        self.bits_per_sample = inputs[0].nbytes * 8
        name = name_of(training.model)
        with blamed_on("training.model", f"run {name} on inputs of the shape {self._shape}"):
            self._template = self._build(seed=0)
            tensors = tensors_of(self._template).values()
            self.model_bytes = sum(tensor.nbytes for tensor in tensors)
            if not any(tensor.requires_grad for tensor in tensors):
                raise InputError(f"training.model: {name} has nothing to train")
            if self.model_bytes > _MAX_BYTES:
                limit = f"the limit of {_MAX_BYTES:,} bytes"
                raise InputError(f"training.model: {name} is over {limit}")
            used = copy.deepcopy(self._template)
            self._draws_in_scoring = self._draws(used.eval())
            self._draws_in_training = self._draws(used.train())
            self.layout = Layout(self._template, used, lambda: self._build(seed=1))
            self.layout.require_finite(self._template)

    def tensors(self, inputs: NDArray[Any], labels: Labels) -> Tensors:
        torch.set_num_threads(1)
        tokens = self._own_model and inputs.dtype.kind in "iu" and not self._scale
        converted = torch.tensor(inputs, dtype=torch.long if tokens else torch.float32)
        self._standardise(converted)
        return Tensors(converted.to(self._device), torch.tensor(labels, device=self._device))

    def exam(self, inputs: NDArray[Any], labels: Labels) -> EvaluationSet:
        cuts = (slice(start, start + PIECE) for start in range(0, len(labels), PIECE))
        pieces = (self.tensors(inputs[cut], labels[cut]) for cut in cuts)
        return [Tensors(in_blocks(x) if self.by_hand else x, y) for x, y in pieces]

    def fresh(self, seed: int) -> Weights:
        """Return new weights, by the rule of the model's constructor."""
        if self._own_model:
            model = self._build(seed)
            self.layout.require_finite(model)
            return self.layout.flatten(model)
        # Torch's own rule, but not on its global generator, which a user's bidder may be using.
        generator, model = torch.Generator().manual_seed(seed), copy.deepcopy(self._template).cpu()
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                bound = layer.weight[0].numel() ** -0.5
                for parameter in layer.parameters():
                    nn.init.uniform_(parameter, -bound, bound, generator)
        return self.layout.flatten(model)

    def trainer(self, seed: int) -> Trainer:
        return TRAINER.create(self._training.trainer, seed)

    def train(
        self,
        trainer: Any,
        weights: Weights,
        shard: Selection,
        task: Task,
        seed: int,
        scored_on: EvaluationSet | None = None,
    ) -> Local:
        """Return what the trainer's work on `shard` did to `weights`, and how well that scores."""
        rng = torch.Generator().manual_seed(seed)
        with self._loaded(weights) as loaded:
            if isinstance(loaded, Perceptron):
                loaded.train(shard, task, rng)
                quality = scoring.accuracy(loaded.scores, scored_on) if scored_on else None
                return Local(loaded.change_from(weights), quality)
            model, examples = loaded.model, self.tensors(shard.pool[shard.rows], shard.labels)
            draws = self._draws_in_training or self._own_trainer
            with self._turn(draws, seeds.derive(seed, "global")):
                answer = trainer.train(model.train(), *examples, task, rng)
            if answer is not None and answer is not model:
                raise RunError("training.trainer: train() must change the model in place")
            # A user's code may have put other tensors in the place of the views.
            views = self._built_in and loaded.vector.is_cpu
            trained: Weights = loaded.vector.numpy() if views else self.layout.flatten(model)
            with np.errstate(all="ignore"):  # the consumer drops what is not finite
                update = trained - weights
        return Local(update, self.accuracies(weights + update, scored_on)[0] if scored_on else None)

    def accuracies(
        self, weights: Weights, *exams: EvaluationSet, chore: Callable[[], object] | None = None
    ) -> list[float]:
        """Many examples are shared among the cores, as everyone else waits for such a score."""
        lend, copies = functools.partial(self._scorer, weights), _MAX_BYTES // self.model_bytes
        return scoring.accuracies(lend, exams, copies, not self._own_model, chore)

    def warm(self, shard: Selection, task: Task) -> None:
        """Make the libraries set themselves up. Autograd must not, as it may refuse a fork."""
        weights = self.layout.flatten(self._template)
        few = Selection(shard.pool, shard.rows[:PIECE], shard.labels[:PIECE])
        self.accuracies(weights, self.exam(few.pool[few.rows], few.labels))
        if self.by_hand:
            self.train(self.trainer(0), weights, few, replace(task, epochs=1), seed=0)

    def save(self, weights: Weights) -> bytes:
        """Return the model's state dict as a safetensors file."""
        with self._loaded(weights) as loaded:
            state = loaded.state_dict().items()
            return safetensors.torch.save({key: x.cpu().contiguous().clone() for key, x in state})

    def _standardise(self, inputs: Tensor) -> None:
        if self._scale:
            mean, deviation = self._scale
            inputs.sub_(mean).div_(deviation)

    @contextlib.contextmanager
    def _scorer(self, weights: Weights) -> Iterator[Scorer]:
        with self._loaded(weights) as loaded:
            if isinstance(loaded, Perceptron):
                yield loaded.scores
            else:
                yield functools.partial(self._scores, loaded.model.eval())

    def _scores(self, model: nn.Module, inputs: Tensor) -> Tensor:
        with self._turn(self._draws_in_scoring, seed=0), torch.inference_mode():
            batches = torch.split(inputs, self._scoring_batch)
            # A user's model may write into its input.
            return torch.cat([forward(model, b.clone() if self._own_model else b) for b in batches])

    def _turn(self, needed: bool, seed: int) -> contextlib.AbstractContextManager[None]:
        return randomness.seeded(seed) if needed else contextlib.nullcontext()

    def _build(self, seed: int) -> nn.Module:
        with randomness.seeded(seed):
            model = MODEL.build(self._training.model, self._shape, self._classes, seed)
            model = model.to(self._device, torch.float32).eval()
            with torch.no_grad():
                scores = model(self._sample.clone())  # which also gives lazy layers their weights
        if not isinstance(scores, Tensor) or scores.shape != (2, self._classes):
            got = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(
                f"training.model: for 2 examples of {self._classes} classes, "
                f"{name_of(self._training.model)} must return scores of the shape "
                f"(2, {self._classes}), not {got}"
            )
        return model

    def _draws(self, model: nn.Module) -> bool:
        """Run the model, and return whether it draws random numbers, as dropout does."""
        if not self._own_model:
            return False
        with torch.no_grad():
            draws = randomness.draws(lambda: model(self._sample.clone()))
        return draws or self._device.type == "cuda"  # whose generator is not watched

    @contextlib.contextmanager
    def _loaded(self, weights: Weights) -> Iterator[FlatCopy | Perceptron]:
        """Lend a model that holds `weights`."""
        torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
        try:
            lent = self._spare.pop()
        except IndexError:
            template = self._template
            lent = (
                Perceptron(template, self._standardise)
                if self.by_hand
                else FlatCopy(template, self.layout)
            )
        lent.load(weights)
        yield lent
        if self._built_in:  # a user's code may leave state, which must not pass between owners
            self._spare.append(lent)
