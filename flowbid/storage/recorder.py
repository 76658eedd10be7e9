"""Writing a run's folder as the run goes. Only the launcher does, so it belongs to the user."""

import contextlib
import io
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import msgspec

from fl_nodes.training import saving
from flowbid.scenario import loader
from flowbid.scenario.model import Experiment
from flowbid.storage import folder
from flowbid.storage.checkpoints import Checkpoints, Origin, SavedRound
from flowbid_core.errors import InputError, RunError
from flowbid_core.events import Event, Incident, OwnerSettled, Resumed, RoundEnded, RunStarted
from flowbid_core.notices import Checkpoint, ModelFile, Notice


class Recorder:
    """Continues from `saved`. Events are written at once, and all else as its round ends.

    Only the OwnerSettled events, which come in a burst, wait for the next event of another kind.
    The folder is left as it was found until the first event. `began` is on the monotonic clock.
    """

    def __init__(
        self, path: Path, checkpoints: Checkpoints, saved: SavedRound, began: float
    ) -> None:
        self.path = path
        self.touched = False
        self._checkpoints = checkpoints
        self._origin = saved.origin
        self._resumed = Resumed(saved.round, saved.seconds)
        self._position = saved.position
        self._states = dict(saved.states)
        self._models = dict(saved.models)
        self._unwritten: set[str] = set()
        self._buffered: list[OwnerSettled] = []
        self._began = began - saved.seconds
        self._record = (path / folder.EVENTS).open("r+b", buffering=0)
        self._record.seek(saved.position.length)

    @classmethod
    def create(
        cls,
        path: Path | None,
        experiment: Experiment,
        origin: Origin,
        started: RunStarted,
        began: float,
    ) -> Self:
        """Claim `path`, or a new folder under runs/."""
        opening = _line(started)
        try:
            path = path or folder.new()
            folder.require_unused(path, started)
            path.mkdir(parents=True, exist_ok=True)
            (path / folder.EVENTS).touch(exist_ok=False)  # so that two runs cannot share it
            with _undone_on_error(path):
                checkpoints = Checkpoints(path)
                scenario = loader.dump(experiment.scenario)
                folder.replace(path / folder.SCENARIO, scenario.encode())
                folder.replace(path / folder.NETWORK, msgspec.json.encode(experiment.network))
                if experiment.preparation:
                    preparation = msgspec.json.encode(experiment.preparation)
                    folder.replace(path / folder.PREPARATION, msgspec.json.format(preparation))
                (path / folder.EVENTS).write_bytes(opening)
        except OSError as error:
            raise InputError(f"cannot write {error.filename or path}: {error.strerror}") from None
        saved = SavedRound.before_first(origin, opening)
        recorder = cls(path, checkpoints, saved, began)
        recorder.touched = True
        return recorder

    @property
    def seconds(self) -> float:
        """The run's wall time, less any that was spent on a broken round or in waiting."""
        return time.monotonic() - self._began

    def add(self, notice: Notice) -> None:
        match notice:
            case Checkpoint(host, state):
                self._states[host] = state
            case OwnerSettled():
                self._buffered.append(notice)
            case ModelFile(consumer, model):
                self._models[consumer] = model
                self._unwritten.add(consumer)
            case Event():
                if isinstance(notice, Incident) and notice.kind == "crash":
                    self._states.pop(notice.subject, None)  # it comes back as it began
                with self.writing():
                    if not self.touched:
                        self._rewind()
                    lines = b"".join(map(_line, self._buffered))
                    self._buffered.clear()
                    self._append(lines)
                    if isinstance(notice, RoundEnded):
                        self._end_round(notice)
                    else:
                        self._append(_line(notice))

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"cannot write to {self.path}: {error.strerror}; "
                f"when that is fixed, go on with `{folder.resume_command(self.path)}`"
            ) from None

    def finish(self) -> None:
        """The run is complete and its results are written, so it will not be resumed."""
        files = folder.files(self.path)
        self._checkpoints.clear([*files, *(within for f in files for within in f.rglob("*"))])

    def close(self) -> None:
        self._record.close()
        self._checkpoints.close()

    def _rewind(self) -> None:
        """Remove whatever came after the checkpoint."""
        self.touched = True
        for derived in folder.SUMMARY, "rounds.csv":  # which would show rounds that are cut
            (self.path / derived).unlink(missing_ok=True)
        self._truncate()
        for consumer, model in self._models.items():
            if saving.note_in(io.BytesIO(model)).has_own_form:
                folder.remove_folder(self.path / consumer)  # which would go out of date
            folder.replace(self._file_of(consumer), model)
        self._append(_line(self._resumed))

    def _end_round(self, ended: RoundEnded) -> None:
        """All that takes room is written first. The round counts from the event's last byte."""
        line = _line(ended)
        position = self._position.after(line)
        saved = SavedRound(
            round=ended.round,
            seconds=self.seconds,
            position=position,
            origin=self._origin,
            states=self._states,
            models=self._models,
        )
        with contextlib.ExitStack() as staged:
            try:
                for consumer in self._unwritten:
                    model = self._models[consumer]
                    staged.enter_context(folder.replacing(self._file_of(consumer), model))
                self._checkpoints.write(saved)
                self._append(line)
            except OSError:
                self._checkpoints.remove(ended.round)
                raise
        self._unwritten.clear()
        self._checkpoints.flush(ended.round, self.path / folder.EVENTS)

    def _append(self, line: bytes) -> None:
        try:
            left = line
            while left:
                left = left[self._record.write(left) :]
        except OSError:
            self._truncate()  # or a later event would join the partly written one
            raise
        self._position = self._position.after(line)

    def _truncate(self) -> None:
        self._record.truncate(self._record.seek(self._position.length))

    def _file_of(self, consumer: str) -> Path:
        return folder.model_file(self.path, consumer)


def _line(event: Event) -> bytes:
    return msgspec.json.encode(event) + b"\n"


@contextlib.contextmanager
def _undone_on_error(path: Path) -> Iterator[None]:
    """Leave no folder that holds neither a run nor room for one."""
    try:
        yield
    except BaseException:
        for file in folder.files(path):
            file.unlink()
        raise
