"""A run's checkpoints: all that it needs to go on from the end of a round, each in one file.

A checkpoint is written before its round's last event, and counts only if the record holds every
event that it vouches for. So the two agree whenever the run dies. It reaches the disk while the
next round is played, and until then the one before it is kept, against a loss of power.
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


class Saved(msgspec.Struct, frozen=True):
    """`seconds` is the wall time up to here. `states` and `models` are by host."""

    round: int
    seconds: float
    position: Position
    origin: Origin
    states: dict[str, bytes]
    models: dict[str, bytes]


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
        self._settling: Future[None] | None = None

    def latest(self, record: bytes) -> Saved | None:
        """Return the last one that is whole, and that agrees with `record`."""
        for round in sorted(self._rounds(), reverse=True):
            content = memoryview(self._file(round).read_bytes())
            checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            with contextlib.suppress(msgspec.DecodeError):
                if checksum == _checksum(body):
                    saved = msgspec.msgpack.decode(body, type=Saved)
                    if saved.position == Position().after(record[: saved.position.length]):
                        return saved
        return None

    def write(self, saved: Saved) -> None:
        self._wait()
        body = msgspec.msgpack.encode(saved)
        with self._file(saved.round).open("wb") as file:
            file.writelines((_checksum(body), body))

    def withdraw(self, round: int) -> None:
        self._file(round).unlink(missing_ok=True)

    def settle(self, round: int, record: Path) -> None:
        """Start to make this round's durable, and then drop the others."""

        def settle() -> None:
            _sync([record, self._file(round), self._folder, record.parent])
            for other in self._rounds() - {round}:
                self.withdraw(other)

        self._settling = self._background.submit(settle)

    def clear(self, results: Iterable[Path]) -> None:
        """Drop them all, once the `results` that take their place are durable."""
        self._wait()
        _sync([*results, self._folder.parent])
        for round in self._rounds():
            self.withdraw(round)
        self.close()
        with contextlib.suppress(OSError):  # as when the user keeps a file of their own here
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self._folder.rmdir()

    def close(self) -> None:
        self._background.shutdown()
        self._lock.release()

    def _wait(self) -> None:
        if self._settling:
            self._settling.result()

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
