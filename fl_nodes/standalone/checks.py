"""Making a standalone trainer, and the launcher's check of a scenario that has one."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import cast

from fl_nodes.aggregation.aggregators import AGGREGATOR
from fl_nodes.population.groups import Groups
from fl_nodes.schedules import SCHEDULE
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.specs import name_of
from fl_nodes.standalone.trainer import StandaloneTrainer
from fl_nodes.training.trainers import TRAINER
from flowbid_core import randomness
from flowbid_core.errors import InputError, RunError, blamed_on, describe
from flowbid_core.plugins import PluginSpec

_METHODS = "prepare", "initial_weights", "samples", "train", "evaluate", "metric", "quality"
_STANDALONE = dataclasses.replace(TRAINER, methods=_METHODS)

UNUSED = {
    "data": [key for key in DataSettings.model_fields if key != "owners"],
    "training": ["task", "model", "epochs", "batch_size", "learning_rate", "device"],
}
"""The keys that mean nothing with a standalone trainer."""


def is_standalone(trainer: PluginSpec) -> bool:
    return TRAINER.attribute(trainer, "initial_weights", None) is not None


def prepared(spec: PluginSpec, owners: Sequence[str], rounds: int, seed: int) -> StandaloneTrainer:
    trainer = cast(StandaloneTrainer, _STANDALONE.create(spec, seed))
    with trying(spec, "prepare"), randomness.seeded(0):  # the data is the same under every seed
        trainer.prepare(owners, rounds)
    return trainer


@contextlib.contextmanager
def trying(spec: PluginSpec, method: str) -> Iterator[None]:
    """Turn whatever a trainer raises before the run into one line."""
    with blamed_on("training.trainer", f"run {name_of(spec)}.{method}()"):
        try:
            yield
        except RunError as error:
            raise InputError(f"training.trainer: {error}") from error
        except OSError as error:
            raise InputError(
                f"training.trainer: {name_of(spec)} cannot read its data: {describe(error)}. If it "
                "downloads any, it must keep that in a file, as Mininet's hosts have no internet"
            ) from error


def require_one_kind(trainer: PluginSpec, groups: Groups) -> None:
    for name, group in groups.items():
        if group.trainer and is_standalone(group.trainer) != is_standalone(trainer):
            raise InputError(
                f"population.{name}.trainer: {name_of(group.trainer)} cannot train beside "
                f"training.trainer, as only one of them brings its own data and model"
            )


def resolve(data: DataSettings, training: TrainingSettings, groups: Groups) -> TrainingSettings:
    """Refuse the settings that would have no effect, and leave nothing else implicit."""
    trainer = TRAINER.resolve(training.trainer)
    stated = [f"data.{key}" for key in UNUSED["data"] if key in data.model_fields_set]
    stated += (f"training.{key}" for key in UNUSED["training"] if key in training.model_fields_set)
    for name, group in groups.items():
        keys = [key for key in ("samples", "noise") if getattr(group, key) is not None]
        if group.behaviour == "flips_labels":
            keys.append("behaviour")
        stated += (f"population.{name}.{key}" for key in keys)
    if stated:
        raise InputError(
            f"{', '.join(stated)}: would have no effect, as the trainer {name_of(trainer)} brings "
            "its own data, model and settings; see docs/flower.md#settings"
        )
    resolved = {
        "trainer": trainer,
        "schedule": SCHEDULE.resolve(training.schedule),
        "aggregator": AGGREGATOR.resolve(training.aggregator),
    }
    return training.model_copy(update=resolved)
