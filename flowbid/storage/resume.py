"""Finding where a broken run can resume from, and proving that it is still the same run."""

import hashlib
import importlib.metadata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from flowbid.results import Results
from flowbid.scenario import inputs, loader
from flowbid.scenario.model import Experiment, resolve
from flowbid.storage import code, folder
from flowbid.storage.checkpoints import FOLDER, Checkpoints, Origin, SavedRound
from flowbid_core.errors import InputError
from flowbid_core.events import Event, RunStarted


@dataclass(frozen=True)
class FinishedRounds:
    """The rounds that are finished: their events, and the agents' states after them."""

    started: RunStarted
    events: Sequence[Event] = ()
    states: dict[str, bytes] = field(default_factory=dict)

    def results(self) -> Results:
        return folder.results_of([self.started, *self.events])


def origin_of(experiment: Experiment) -> Origin:
    # Time-outs change no result, and may be why the run failed. The consumers check the data.
    values = experiment.scenario.model_dump(mode="json", exclude={"timeouts"})
    files = inputs.find(values | {"data": values["data"] | {"path": None}}, experiment.folders)
    network = msgspec.json.encode(experiment.network, order="deterministic")
    return Origin(values, hashlib.sha256(network).hexdigest(), files, code.DIGEST)


def is_finished(path: Path, results: Results) -> bool:
    return bool(results.ended) and results.complete and not (path / FOLDER).exists()


def recover(path: Path, checkpoints: Checkpoints) -> tuple[Experiment, SavedRound, FinishedRounds]:
    """Raise InputError unless resuming will give what the unbroken run would have."""
    record = (path / folder.EVENTS).read_bytes()
    events = folder.decode(path, record)
    results = folder.results_of(events)
    anew = f"start anew with `{folder.command('run', path / folder.SCENARIO)}`"
    if (version := results.started.version) != importlib.metadata.version("flowbid"):
        raise InputError(f"{path} can be resumed only by flowbid {version}; install it, or {anew}")
    saved = checkpoints.latest(record)
    opening = record[: record.find(b"\n", record.find(b"{")) + 1]
    if not saved and (results.rounds or not opening):
        raise InputError(
            f"{path} has no whole checkpoint that agrees with its {folder.EVENTS}; {anew}"
        )
    if saved:  # before any of them is run
        _require_same_files(saved.origin, anew)
    experiment = resolve(loader.load(str(path / folder.SCENARIO)))
    origin = origin_of(experiment)
    if not saved:
        saved = SavedRound.before_first(origin, opening)
    change = _difference(saved.origin.scenario, origin.scenario)
    if change or experiment.opening(results.started.backend) != results.started:
        was = f" ({change})" if change else ""
        raise InputError(f"{path / folder.SCENARIO} has changed{was}; put it back, or {anew}")
    if origin.network != saved.origin.network:
        raise InputError(f"the network {experiment.network.name} has changed; {anew}")
    event_count = record.count(b"}\n", 0, saved.position.length)
    return experiment, saved, FinishedRounds(results.started, events[1:event_count], saved.states)


def _require_same_files(origin: Origin, anew: str) -> None:
    if origin.code != code.DIGEST:
        raise InputError(f"flowbid's code has changed since the run began; put it back, or {anew}")
    for file, digest in origin.files.items():
        if inputs.digest(Path(file)) != digest:
            raise InputError(f"{file} has changed since the run began; put it back, or {anew}")


def _difference(before: Any, now: Any, key: str = "") -> str | None:
    """Say what the first setting that differs was."""
    if before == now:
        return None
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return f"{key[1:]} was {msgspec.json.encode(before).decode()}"
    for name in before | now:
        if difference := _difference(before.get(name), now.get(name), f"{key}.{name}"):
            return difference
    return None
