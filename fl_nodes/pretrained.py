"""Resolving the settings that name a pretrained model, and giving text that model's tokenizer."""

from fl_nodes import hugging_face
from fl_nodes.datasets.catalog import DATASET
from fl_nodes.datasets.text import CHARACTERS, OF_THE_MODEL
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.specs import name_of
from fl_nodes.training.models import MODEL
from flowbid_core.errors import blamed_on
from flowbid_core.plugins import PluginSpec


def resolve(
    data: DataSettings, training: TrainingSettings
) -> tuple[DataSettings, TrainingSettings]:
    """Return these with folders as full paths, and with a name for `tokenizer: auto`."""
    if "base" in training.model:
        training = training.model_copy(update={"model": _located(training.model, "base")})
    source = DATASET.resolve(data.dataset)
    if "tokenizer" not in source:
        return data, training
    if source["tokenizer"] == OF_THE_MODEL:
        source["tokenizer"] = _tokenizer_of_model(data, training)
    return data.model_copy(update={"dataset": _located(source, "tokenizer")}), training


def _located(spec: PluginSpec, key: str) -> PluginSpec:
    return spec | {key: hugging_face.located(spec[key])} if isinstance(spec[key], str) else spec


def _tokenizer_of_model(data: DataSettings, training: TrainingSettings) -> str:
    """Only the model itself can tell, as a user's own may hold a pretrained one anywhere."""
    dataset = data.resolve().load().encoded(training.learning_task().labels)
    spec = training.resolve(dataset).model
    with blamed_on("training.model", f"build {name_of(spec)}"):
        modules = MODEL.build(spec, dataset.shape, dataset.classes).modules()
    return next(filter(None, (getattr(x, "name_or_path", "") for x in modules)), CHARACTERS)
