"""The launcher's check of a workload: whatever is wrong with it is said before a run begins."""

import dataclasses
from collections.abc import Mapping, Sequence

from fl_nodes.datasets import splitting
from fl_nodes.datasets.catalog import DATASET, Published
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.settings import DataSettings, Holding, TrainingSettings
from fl_nodes.specs import file_of
from fl_nodes.training.models import FOR_IMAGES
from flowbid_core.errors import blamed_on


def check_workload(
    seed: int,
    dataset: Dataset,
    data: DataSettings,
    training: TrainingSettings,
    owners: Sequence[str],
    holdings: Mapping[str, Holding],
) -> tuple[TrainingSettings, int]:
    """Return `training` resolved for the encoded data set, and all owners' samples."""
    with blamed_on("data.partition", "deal"):
        samples = splitting.held(dataset, data, seed, owners, holdings)
    training = training.resolve(dataset)
    # These trials import torch, so what flowbid's own tests have tried is not tried again.
    on_cpu = training.model_copy(update={"device": "cpu"})
    if not isinstance(DATASET.create(data.dataset), Published):
        from fl_nodes.workload import Workload

        with blamed_on("data.dataset", "read the examples"):
            Workload(seed, data, on_cpu, owners, holdings)
    elif training.model["use"] not in FOR_IMAGES or file_of(training.task):
        from fl_nodes.training.learner import Learner

        # Swapped, since the trial reads only from `train`, and the test set is quicker to read.
        Learner(on_cpu, dataclasses.replace(dataset, train=dataset.test, test=dataset.train))
    return training, samples
