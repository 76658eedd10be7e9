"""Building a run's model again from its folder."""

from pathlib import Path

import msgspec

from fl_nodes.datasets.preparation import Preparation
from fl_nodes.standalone.checks import is_standalone
from fl_nodes.training.predictor import Predictor
from flowbid.scenario import loader
from flowbid.storage import folder
from flowbid_core.errors import InputError


def predictor(path: Path, model_file: Path) -> Predictor:
    scenario = loader.load(str(path / folder.SCENARIO), ())
    if is_standalone(scenario.training.trainer):
        raise InputError(f"the model is the trainer's own; load {model_file} into it to predict")
    file = path / folder.PREPARATION
    try:
        preparation = msgspec.json.decode(file.read_bytes(), type=Preparation)
    except FileNotFoundError:  # flowbid 0.1.0 wrote none
        labels = scenario.training.learning_task().labels
        preparation = Preparation.of(scenario.data.load().encoded(labels))
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    return Predictor(scenario.training.model, preparation, model_file)
