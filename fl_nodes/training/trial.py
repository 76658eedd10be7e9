"""Trying a model with its task on a few examples, to name a mismatch before a run begins."""

import numpy as np
import torch
from torch import Tensor

from fl_nodes.datasets.dataset import Dataset
from fl_nodes.settings import TrainingSettings
from fl_nodes.specs import file_of, name_of
from fl_nodes.tasks.outputs import main_output
from fl_nodes.tasks.task import LearningTask
from fl_nodes.training.architecture import Architecture
from fl_nodes.training.inputs import Preprocessor
from fl_nodes.training.scoring import Scorer
from flowbid_core import randomness
from flowbid_core.errors import InputError, blamed_on, suggest

_SCORED = 200  # examples, as a metric such as the area under a curve needs every class


def try_task(
    training: TrainingSettings,
    task: LearningTask,
    architecture: Architecture,
    scorer: Scorer,
    dataset: Dataset,
    preprocessor: Preprocessor,
) -> None:
    sample = preprocessor.sample
    model_name, task_name = name_of(training.model), name_of(training.task)
    weights = architecture.fresh(0)
    model = architecture.load(weights).eval()
    action = f"use {model_name} for {task_name}"
    with blamed_on("training.model", action), randomness.seeded(0), torch.no_grad():
        outputs = model(sample.inputs.clone())
        if task.labels == "classes" and not hasattr(task, "keep"):
            _require_scores(model_name, main_output(outputs), dataset.classes, len(sample.labels))
        if check_model := getattr(task, "check_model", None):
            check_model(model, sample.inputs, sample.labels, dataset.classes)
        loss = task.loss(outputs, sample.labels)
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError(f"training.task: {task_name}.loss() must return a tensor of one number")
    if file_of(training.task):  # flowbid's own tests have tried the others
        labels = dataset.train.labels
        picked = np.random.default_rng(0).permutation(len(labels))[:_SCORED]
        examples = preprocessor.evaluation_set(dataset.train.read(picked), labels[picked])
        with blamed_on("training.task", f"score {model_name} by {task_name}"):
            metrics = scorer.metrics(weights, examples)
            scorer.quality_of(metrics)
        if task.metric.name not in metrics:
            hint = suggest(task.metric.name, metrics)
            raise InputError(f"training.task: {task_name} gives no {task.metric.name}; {hint}")


def _require_scores(name: str, scores: Tensor, classes: int, examples: int) -> None:
    shape = tuple(scores.shape)
    is_one_logit = classes == 2 and shape in ((examples,), (examples, 1))
    if not is_one_logit and not (len(shape) == 2 and shape[0] == examples and shape[1] >= classes):
        raise InputError(
            f"training.model: {name} must return scores of the shape {(examples, classes)}, "
            f"not {shape}, for {examples} examples of {classes} classes"
        )
