"""What the keys of `data` are where a scenario leaves them out, for the data set that it names."""

from collections.abc import Mapping

from fl_nodes.datasets.clients import Clients
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.datasets.splitting import even_share, sizes_of
from fl_nodes.settings import DataSettings, Holding
from flowbid_core.errors import InputError, blamed_on
from flowbid_core.settings import validate

_SMALL = 12_500  # training examples; the usual owners, samples and validation set need this many


def with_owners(data: DataSettings, dataset: Dataset) -> DataSettings:
    """Make each real client an owner, with all of its examples."""
    given, train = data.model_fields_set, dataset.train
    if train.owners is None:
        if given & {"owners", "samples", "overlap"}:
            return data
        return data.model_copy(update={"owners": max(min(data.owners, len(train.labels) // 2), 1)})
    usual = {
        "owners": len(Clients.named(train.owners).names),
        "samples": None,
        "partition": {"use": "natural"},
        "validation": _validation(data, dataset),
    }
    left_out = {key: value for key, value in usual.items() if key not in given}
    try:
        validate(DataSettings, left_out, "data")
    except InputError as error:
        raise InputError(f"{error} from the data set; set it to take the largest") from None
    return data.model_copy(update=left_out)


def with_sizes(
    data: DataSettings, dataset: Dataset, seed: int, holdings: Mapping[str, Holding]
) -> DataSettings:
    """Shrink the validation set and the owners' samples, if a small data set needs that."""
    given, available = data.model_fields_set, len(dataset.train.labels)
    if available >= _SMALL:
        return data
    with blamed_on("data.partition", "choose the sizes"):
        sizes = sizes_of(dataset, data, seed, list(holdings), holdings)
    needed = max(sizes) if data.overlap else sum(sizes)
    if data.samples and needed + data.validation <= available:
        return data
    data = data.model_copy(update={"validation": _validation(data, dataset)})
    if "samples" in given or not data.samples:
        return data
    samples = min(even_share(dataset, data, list(holdings), holdings), data.samples[0])
    return data.model_copy(update={"samples": (samples, samples)})


def _validation(data: DataSettings, dataset: Dataset) -> int:
    if "validation" in data.model_fields_set:
        return data.validation
    return max(min(data.validation, len(dataset.train.labels) // 10), 1)
