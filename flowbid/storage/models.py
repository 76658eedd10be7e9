"""What a run saves of its models once, as it ends, because it would be too slow in each round.

A model with `save_pretrained` gets a folder with its consumer's name, in that form. Of any other,
the frozen part is saved if it was too large for the consumers' files.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fl_nodes.training import saving
from flowbid.scenario.model import Scenario
from flowbid.storage import folder
from flowbid_core.errors import InputError, RunError, describe

if TYPE_CHECKING:
    from fl_nodes.training.architecture import Architecture


def save_last(path: Path, scenario: Scenario) -> None:
    files = [folder.model_file(path, consumer) for consumer in scenario.market.consumers]
    files = [file for file in files if file.exists()]
    note = saving.read_note(files[0]) if files else saving.Note()
    try:
        if note.has_own_form:
            architecture = _architecture(scenario)
            for file in files:
                _save_own_form(architecture.restore(file), path / file.stem)
        elif note.frozen_checksum is not None:
            folder.replace(path / folder.FROZEN, _architecture(scenario).save_frozen(files[0]))
    except OSError:
        raise
    except Exception as error:
        cause = error if isinstance(error, InputError) else describe(error)
        raise RunError(f"the results are in {path}, but saving the model failed: {cause}") from None


def read_state(file: Path) -> dict[str, Any]:
    """Return a consumer's state dict, with the frozen part if that is beside it."""
    frozen = file.with_name(folder.FROZEN)
    return (saving.read_state(frozen) if frozen.exists() else {}) | saving.read_state(file)


def _architecture(scenario: Scenario) -> Architecture:
    from fl_nodes.training.learner import Learner

    training = scenario.training.model_copy(update={"device": "cpu"})
    dataset = scenario.data.load().encoded(training.learning_task().labels)
    return Learner(training, dataset).architecture


def _save_own_form(model: Any, path: Path) -> None:
    """The folder appears whole or not at all."""
    partial = folder.partial_of(path)
    folder.remove_folder(partial)  # which a kill may have left
    partial.mkdir()
    try:
        model.save_pretrained(str(partial))
        folder.remove_folder(path)
        partial.rename(path)
    finally:
        folder.remove_folder(partial)
