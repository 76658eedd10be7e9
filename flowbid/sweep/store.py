"""A sweep's folder.

A run in progress is under playing/, and moves to runs/ in one step once it has ended and has its
receipt. So whenever a kill comes, runs/ holds only runs that ended, and the receipts say how.
"""

import contextlib
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import msgspec

from flowbid.sweep.grid import as_yaml
from flowbid.sweep.job import SweepJob
from flowbid_core.errors import InputError

_LOCK = ".sweep.lock"
_RECEIPT = "receipt.json"


class EndedRun(NamedTuple):
    """A job's run folder, and the `cause` if the run failed."""

    job: SweepJob
    folder: Path
    cause: str | None


class _Receipt(msgspec.Struct, frozen=True):
    common: dict[str, Any]
    identity: dict[str, Any]
    cause: str | None


class Store:
    """`common` is what all runs in the folder must share, even those outside today's grid."""

    def __init__(self, path: Path, common: dict[str, object]) -> None:
        self.path = path
        self._common = msgspec.json.decode(as_yaml(common))  # as it reads back from a receipt
        self._runs = path / "runs"
        self._in_progress = path / "playing"

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other sweeps out. The system lifts the lock when this process ends, in any way."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        marker = self.path / ".sweep"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not marker.exists() and any(f.name[0] != "." for f in self.path.iterdir()):
                raise InputError(f"{self.path} holds files, but no sweep; choose another --out")
            marker.touch()
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another sweep is running in {self.path}") from None
        except OSError as error:
            raise InputError(f"cannot use {self.path} for results: {error.strerror}") from None
        try:
            yield
        finally:
            shutil.rmtree(self._in_progress, ignore_errors=True)
            lock.release()

    def finished(self, jobs: Sequence[SweepJob]) -> list[EndedRun]:
        """Return the jobs that need not be run again, or refuse runs of other settings."""
        by_name = {job.name: job for job in jobs}
        found = []
        for file in sorted(self._runs.glob(f"*/{_RECEIPT}")):
            folder = file.parent
            try:
                receipt = msgspec.json.decode(file.read_bytes(), type=_Receipt)
            except msgspec.DecodeError, UnicodeDecodeError:
                raise InputError(
                    f"{file} is damaged; remove its folder to repeat the run"
                ) from None
            if receipt.cause:
                continue
            if job := by_name.get(folder.name):
                self._require_same(receipt.identity, job.identity())
                found.append(EndedRun(job, folder, None))
            else:
                self._require_same(receipt.common, self._common)
        return found

    def stage(self, job: SweepJob) -> Path:
        """Make a folder to run in, which no worker of a killed sweep can still be writing to."""
        folder = self._in_progress / f"{job.name}.{secrets.token_hex(4)}"
        folder.mkdir(parents=True)
        return folder

    def add(self, run: EndedRun) -> EndedRun:
        """Move a run into its place, over an earlier try that failed."""
        job, staged, cause = run
        receipt = _Receipt(self._common, job.identity(), cause)
        (staged / _RECEIPT).write_bytes(msgspec.json.encode(receipt) + b"\n")
        folder = self._runs / job.name
        self._runs.mkdir(exist_ok=True)
        if folder.exists():
            folder.rename(self.stage(job) / "replaced")
        return EndedRun(job, staged.rename(folder), cause)

    def _require_same(self, theirs: dict[str, Any], ours: dict[str, object]) -> None:
        for key in ours | theirs:
            if theirs.get(key) != ours.get(key):
                was = as_yaml(theirs.get(key))
                now = as_yaml(ours.get(key))
                change = f"was {was} and is now {now}" if len(was + now) < 66 else "has changed"
                raise InputError(
                    f"{self.path} holds runs of other settings: {key} {change}; "
                    "choose another --out"
                )
