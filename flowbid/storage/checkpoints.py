"""A run's checkpoints: all that it needs to resume from the end of a round, each in one file.

A checkpoint is written before its round's last event, and counts only if the record holds every
event up to that one. So the two agree whenever the run is killed. It is flushed to disk during the
next round, and until then the one before it stays, in case the power fails.
"""

import contextlib
import os
import zlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock
import msgspec

from flowbid_core.errors import InputError

FOLDER = "checkpoints"
_CHECKSUM_BYTES = 4


class Origin(msgspec.Struct, frozen=True):
    """What a run was started from: its settings, and digests of its network, files and code."""

    scenario: dict[str, Any]
    network: str
    files: dict[str, str]
    code: str


class Position(msgspec.Struct, frozen=True):
    """How much of the record there is, in bytes."""

    length: int = 0
    checksum: int = 0

    def after(self, content: bytes) -> Position:
        return Position(self.length + len(content), zlib.crc32(content, self.checksum))


class SavedRound(msgspec.Struct, frozen=True):
    """`seconds` is the wall time up to here. `states` and `models` are by host."""

    round: int
    seconds: float
    position: Position
    origin: Origin
    states: dict[str, bytes]
    models: dict[str, bytes]

    @classmethod
    def before_first(cls, origin: Origin, opening: bytes) -> SavedRound:
        """Return the start of a run. `opening` is the first line of its record."""
        position = Position().after(opening)
        return cls(round=0, seconds=0.0, position=position, origin=origin, states={}, models={})


class Checkpoints:
    """Opening them keeps any other process out of the run, until this one ends in any way."""

    def __init__(self, run: Path) -> None:
        self._folder = run / FOLDER
        self._folder.mkdir(exist_ok=True)
        self._lock = filelock.FileLock(self._folder / "lock", blocking=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"the run in {run} is still going") from None
        self._background = ThreadPoolExecutor(1)
        self._flushing: Future[None] | None = None

    def latest(self, record: bytes) -> SavedRound | None:
        """Return the last one that is whole, and that agrees with `record`."""
        for round in sorted(self._rounds(), reverse=True):
            content = memoryview(self._file(round).read_bytes())
            body = content[_CHECKSUM_BYTES:]
            with contextlib.suppress(msgspec.DecodeError):
                if content[:_CHECKSUM_BYTES] == _checksum(body):
                    saved = msgspec.msgpack.decode(body, type=SavedRound)
                    if saved.position == Position().after(record[: saved.position.length]):
                        return saved
        return None

    def write(self, saved: SavedRound) -> None:
        self._wait()
        body = msgspec.msgpack.encode(saved)
        with self._file(saved.round).open("wb") as file:
            file.writelines((_checksum(body), body))

    def remove(self, round: int) -> None:
        self._file(round).unlink(missing_ok=True)

    def flush(self, round: int, record: Path) -> None:
        """Start to flush this round's checkpoint to disk, and then remove the others."""

        def flush() -> None:
            _sync([record, self._file(round), self._folder, record.parent])
            for other in self._rounds() - {round}:
                self.remove(other)

        self._flushing = self._background.submit(flush)

    def clear(self, results: Iterable[Path]) -> None:
        """Remove them all, once the `results` that take their place are on disk."""
        self._wait()
        _sync([*results, self._folder.parent])
        for round in self._rounds():
            self.remove(round)
        self.close()
        with contextlib.suppress(OSError):  # as when the user keeps a file of their own here
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self._folder.rmdir()

    def close(self) -> None:
        self._background.shutdown()
        self._lock.release()

    def _wait(self) -> None:
        if self._flushing:
            self._flushing.result()

    def _file(self, round: int) -> Path:
        return self._folder / f"round-{round}.bin"

    def _rounds(self) -> set[int]:
        numbers = (file.stem.removeprefix("round-") for file in self._folder.glob("round-*.bin"))
        return {int(number) for number in numbers if number.isdecimal()}


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _sync(paths: Iterable[Path]) -> None:
    for path in paths:
        is_folder = path.is_dir()
        # Windows and a virtual machine's shared folders cannot do it for a folder.
        with contextlib.suppress(OSError) if is_folder else contextlib.nullcontext():
            descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_WRONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
