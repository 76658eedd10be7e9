"""The scenario's `data` and `training` sections. The launcher reads these, so no torch here."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fl_nodes.aggregation.aggregators import AGGREGATOR, Combiner
from fl_nodes.datasets.catalog import DATASET, BuiltIn
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.datasets.partition import PARTITION
from fl_nodes.specs import Spec, name_of
from fl_nodes.training.models import MODEL
from fl_nodes.training.trainers import TRAINER
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, blamed_on
from flowbid_core.settings import Section, Several, Span
from flowbid_core.units import Duration

Fraction = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Holding:
    """One owner's data. What is None is drawn as `data` says. Flipping reverses the classes."""

    samples: int | None = None
    label_noise: float | None = None
    flipped: bool = False


class DataSettings(Section):
    dataset: Spec = Field(default={"use": "fashion-mnist"})
    path: Path | None = None
    owners: Annotated[int, Field(ge=1, le=60_000)] = 24
    samples: Span[Annotated[int, Field(gt=0, le=10**9)]] = (500, 500)
    validation: PositiveInt = 500
    partition: Spec = Field(default={"use": "iid"})
    overlap: bool = False
    label_noise: Annotated[Several[Fraction], Field(min_length=1)] = (0.0,)

    def resolve(self) -> Self:
        """Return these settings with nothing left implicit."""
        resolved = {
            "dataset": DATASET.resolve(self.dataset),
            "path": self.path and self.path.expanduser().resolve(),
            "partition": PARTITION.resolve(self.partition),
        }
        return self.model_copy(update=resolved)

    def located(self) -> Self:
        """Return these settings with the folder of a built-in data set, wherever that is."""
        source = DATASET.create(self.dataset)
        path = source.locate(self.path) if isinstance(source, BuiltIn) else self.path
        return self.model_copy(update={"path": path})

    def load(self) -> Dataset:
        """Open the data set, fetching it if need be."""
        name = name_of(self.dataset)
        with blamed_on("data.dataset", f"load {name}"):
            source = DATASET.create(self.dataset)
            with randomness.seeded(0):  # the data is the same under every seed
                dataset = source.load(self.path)
        if not isinstance(dataset, Dataset):
            raise InputError(f"data.dataset: {name}.load() must return an fl_nodes.Dataset")
        if dataset.classes < 2:
            raise InputError(f"data.dataset: {name} has only one class")
        return dataset

    def sizes(self, seed: int, owners: Sequence[str]) -> list[int]:
        """Return each owner's samples. A partition with `resize` may share them out anew."""
        sizes = [draw_samples(seed, owner, self.samples) for owner in owners]
        own_seed = seeds.derive(seed, "quantity")
        if resize := getattr(PARTITION.create(self.partition, own_seed), "resize", None):
            with randomness.seeded(own_seed):
                sizes = [int(size) for size in resize(sizes, np.random.default_rng(own_seed))]
            if len(sizes) != len(owners) or min(sizes) < 1:
                raise InputError("data.partition: resize() must give each owner a size from 1")
        return sizes


def draw_samples(seed: int, owner: str, span: tuple[int, int]) -> int:
    return seeds.stream(seed, "samples", owner).randint(*span)


class TrainingSettings(Section):
    model: Spec = Field(default={"use": "mlp"})
    rounds: Annotated[int, Field(ge=1, le=100_000)] = 10
    epochs: Annotated[int, Field(ge=1, le=10**6)] = 2
    batch_size: Annotated[int, Field(ge=1, le=10**6)] = 32
    learning_rate: PositiveFloat = 0.1
    bits: Literal[32, 16, 8] = 32
    trainer: Spec = Field(default={"use": "sgd"})
    aggregator: Spec = Field(default={"use": "fedavg"})
    device: Literal["cpu", "cuda"] = "cpu"
    deadline: Annotated[Duration, Field(gt=0)] | None = None
    quorum: Fraction = 0.5

    @property
    def needs_updates_apart(self) -> bool:
        """Whether the aggregator must see each owner's update, and not just their sum."""
        return isinstance(AGGREGATOR.create(AGGREGATOR.resolve(self.aggregator)), Combiner)

    def resolve(self, dataset: Dataset) -> Self:
        """Return these settings with nothing left implicit."""
        resolved = {
            "model": MODEL.resolve_for(self.model, dataset.shape, dataset.classes),
            "trainer": TRAINER.resolve(self.trainer),
            "aggregator": AGGREGATOR.resolve(self.aggregator),
        }
        return self.model_copy(update=resolved)

    def require_device(self, simulated: bool) -> None:
        if self.device == "cpu":
            return
        if not simulated:
            raise InputError("training.device: Mininet's hosts cannot use CUDA; add --simulate")
        import torch

        if not torch.cuda.is_available():
            raise InputError(f"training.device: torch {torch.__version__} finds no CUDA device")
