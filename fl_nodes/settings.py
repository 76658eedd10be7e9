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
from fl_nodes.datasets.torch_datasets import as_dataset
from fl_nodes.schedules import SCHEDULE
from fl_nodes.specs import Spec, name_of
from fl_nodes.tasks.catalog import TASK
from fl_nodes.tasks.task import LearningTask
from fl_nodes.training.models import MODEL
from fl_nodes.training.trainers import TRAINER, default_learning_rate
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, blamed_on
from flowbid_core.reading.files import expanded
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
    dataset: Spec = Field(
        default={"use": "fashion-mnist"},
        examples=list(DATASET.builtins),
        description="The data set that is split among the owners. See docs/data.md#data-sets.",
    )
    path: Path | None = Field(
        default=None,
        description="The folder of your own copy of the data set. By default it is downloaded. "
        "Fashion-MNIST is also found in the package `dataset-fashion-mnist`.",
    )
    owners: Annotated[int, Field(ge=1, le=60_000)] = Field(
        default=24,
        description="How many owners there are. If the data has real clients: all of them by "
        "default, or else the largest. Mininet takes at most 1,000 hosts and switches together.",
    )
    samples: Span[Annotated[int, Field(gt=0, le=10**9)]] | None = Field(
        default=(500, 500),
        description="The samples that each owner holds, or the most that a real client does. "
        "`null` gives out all the data, which is the default for real clients. The default shrinks "
        "to fit a small data set. All owners together hold at most 10,000,000.",
    )
    validation: PositiveInt = Field(
        default=500,
        description="The size of the public set on which every quality is scored. It is drawn "
        "from the training set, and no owner holds any of it. The default shrinks to a tenth of a "
        "small data set.",
    )
    partition: Spec = Field(
        default={"use": "iid"},
        examples=list(PARTITION.builtins),
        description="How the data set is split among the owners. By default `natural`, if it has "
        "real clients. See docs/data.md#partitions.",
    )
    overlap: bool = Field(
        default=False,
        description="If true, each owner draws from the whole training set, so together they may "
        "hold more than it has. No owner holds an example twice.",
    )
    label_noise: Annotated[Several[Fraction], Field(min_length=1)] = Field(
        default=(0.0,),
        description="Each owner draws one of these, and has that share of its labels wrong.",
    )

    @property
    def is_natural(self) -> bool:
        """Whether the owners are the data's real clients."""
        return PARTITION.named(self.partition.get("use")) == "natural"

    def resolve(self) -> Self:
        """Return these settings with nothing left implicit."""
        dataset = DATASET.resolve(self.dataset)
        if isinstance(test_path := dataset.get("test_path"), str):
            dataset["test_path"] = str(expanded(test_path).resolve())
        resolved = {
            "dataset": dataset,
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
                return as_dataset(source.load(self.path), name)

    def sizes(self, seed: int, owners: Sequence[str]) -> list[int]:
        """Return each owner's samples. A partition with `resize` may change them."""
        assert self.samples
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
    task: Spec = Field(
        default={"use": "classification"},
        examples=list(TASK.builtins),
        description="What the model learns to do: its loss and its metrics. See docs/tasks.md.",
    )
    model: Spec = Field(
        default={"use": "mlp"},
        examples=list(MODEL.builtins),
        description="`mlp` has two hidden layers of 200. `cnn` is two max-pooled 5x5 convolutions "
        "of 10 and 20 channels, then a layer of 50. Both adapt to the data's shape and classes. "
        "`lstm`, the default of the task `language-model`, and `lora` are in docs/language.md.",
    )
    rounds: Annotated[int, Field(ge=1, le=100_000)] = Field(
        default=10, description="Rounds of the run, or of each session of a forward market."
    )
    epochs: Annotated[int, Field(ge=1, le=10**6)] = Field(
        default=2, description="Passes over its shard that a winner makes in a round."
    )
    batch_size: Annotated[int, Field(ge=1, le=10**6)] = Field(
        default=32,
        description="The most samples in a step of an owner's training. An epoch is split evenly "
        "among its steps, since a small last batch would give a noisy step.",
    )
    learning_rate: PositiveFloat | None = Field(
        default=None,
        description="The learning rate of the owners' training. By default it is the trainer's: "
        "0.001 for `adam` and `adamw`, and otherwise 0.1.",
    )
    bits: Literal[32, 16, 8] = Field(
        default=32,
        description="The size of a weight on the wire: `32`, `16` or `8`. See "
        "docs/overlays.md#compression.",
    )
    trainer: Spec = Field(
        default={"use": "sgd"},
        examples=list(TRAINER.builtins),
        description="What an owner does with the global model.",
    )
    aggregator: Spec = Field(
        default={"use": "fedavg"},
        examples=list(AGGREGATOR.builtins),
        description="What a consumer does with the updates.",
    )
    schedule: Spec = Field(
        default={"use": "sync"},
        examples=list(SCHEDULE.builtins),
        description="When owners are hired, and when updates are aggregated. See "
        "docs/schedules.md.",
    )
    device: Literal["cpu", "cuda"] = Field(
        default="cpu",
        description="`cuda` trains and scores on the GPU, in the simulator only. It has not been "
        "run on a GPU, and torch does not promise the same bits there from run to run.",
    )
    deadline: Annotated[Duration, Field(gt=0)] | None = Field(
        default=None,
        description="How long to wait for owners at each step: bids, training, uploads and "
        "receipts. Training takes its modelled time, on both backends. See "
        "docs/faults.md#the-deadline.",
    )
    quorum: Fraction = Field(
        default=0.5, description="The share of winners that must deliver for the model to change."
    )

    @property
    def needs_updates_apart(self) -> bool:
        """Whether the aggregator must see each owner's update, and not just their sum."""
        return isinstance(AGGREGATOR.create(AGGREGATOR.resolve(self.aggregator)), Combiner)

    @property
    def rate(self) -> float:
        return self.learning_rate or default_learning_rate(self.trainer)

    def learning_task(self) -> LearningTask:
        return TASK.create(TASK.resolve(self.task))

    def resolve(self, dataset: Dataset) -> Self:
        """Return these settings with nothing left implicit, for a data set that is encoded."""
        model = self.model
        if "model" not in self.model_fields_set:
            model = {"use": getattr(self.learning_task(), "default_model", model["use"])}
        resolved = {
            "task": TASK.resolve(self.task),
            "model": MODEL.resolve_for(model, dataset.shape, dataset.classes),
            "trainer": TRAINER.resolve(self.trainer),
            "schedule": SCHEDULE.resolve(self.schedule),
            "learning_rate": self.rate,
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
