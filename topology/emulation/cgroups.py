"""CPU limits for hosts, under cgroup v1 and v2.

A run has one cgroup of its own, with one inside it for each limited host. No other is changed,
but for a container's own, which cannot hold them as it is made.
Mininet's CPULimitedHost is not used: it knows v1 only, and leaves its cgroups behind.
"""

import contextlib
import errno
import os
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from flowbid_core.errors import InputError, RunError

_OURS = re.compile("flowbid-[0-9a-f]{32}")
# A short period spreads the share evenly, where the default 100 ms would stall a host's sockets.
_PERIOD_MICROSECONDS = 20_000
_LEAST_QUOTA_MICROSECONDS = 1000
_EXIT_SECONDS = 60.0  # how long a dead sandbox's processes may take to go


@dataclass(frozen=True)
class Cgroup:
    folder: Path

    @property
    def version(self) -> int:
        return 2 if (self.folder / "cgroup.controllers").exists() else 1

    @property
    def members(self) -> Path:
        """The file into which a process's id is written to move it here, with its threads."""
        return self.folder / "cgroup.procs"

    @property
    def delegates_cpu(self) -> bool:
        """Whether cgroups inside this one can limit processes."""
        if self.version == 1:
            return (self.folder / "cpu.cfs_quota_us").exists()
        threaded = "threaded" in self.words("cgroup.type")
        return "cpu" in self.words("cgroup.subtree_control") and not threaded

    def words(self, name: str) -> list[str]:
        """Return what one of its files says, if it has that file."""
        file = self.folder / name
        return file.read_text().split() if file.exists() else []

    def limited(self, name: str, cores: float) -> Cgroup:
        """Make a cgroup inside this one, whose processes share `cores` between them."""
        period = max(_PERIOD_MICROSECONDS, round(_LEAST_QUOTA_MICROSECONDS / cores))
        quota = round(cores * period)
        child = self.folder / name
        try:
            child.mkdir()
            if self.version == 2:
                (self.folder / "cgroup.subtree_control").write_text("+cpu")
                (child / "cpu.max").write_text(f"{quota} {period}")
            else:
                (child / "cpu.cfs_period_us").write_text(str(period))
                (child / "cpu.cfs_quota_us").write_text(str(quota))
        except OSError as error:
            raise RunError(f"cannot limit {name} to {cores:g} cores: {error.strerror}") from None
        return Cgroup(child)

    def remove(self) -> None:
        """Remove this cgroup and those inside it. One that holds a process raises EBUSY."""
        for folder, _, _ in self.folder.walk(top_down=False):
            folder.rmdir()


def home(process: Path = Path("/proc/self")) -> Cgroup:
    """Return the nearest cgroup, from this process's own upwards, that can hold limited ones.

    Under v2 a cgroup with processes delegates no controller, so that is an ancestor, such as a
    slice of systemd's. Asking needs no root.
    """
    for top, own in _hierarchies(process):
        for folder in (f for f in (own, *own.parents) if f.is_relative_to(top)):
            if Cgroup(folder).delegates_cpu:
                return Cgroup(folder)
        in_container = Cgroup(top).words("cgroup.type")  # the machine's own top has no type
        if "cpu" in Cgroup(top).words("cgroup.controllers"):
            if in_container:
                return Cgroup(top)
            step = f"echo +cpu | sudo tee {top}/cgroup.subtree_control"
            raise InputError(f"CPU limits need the cpu controller to be enabled; try `{step}`")
    raise InputError(
        "CPU limits need a writable cgroup with the cpu controller; "
        "in a container, start it with --privileged"
    )


def unused_name() -> str:
    return f"flowbid-{secrets.token_hex(16)}"


def claim(cgroup: Cgroup) -> None:
    """Make a run's cgroup, which is locked while this process or a child of its fork lives.

    So one that is not locked was left by a run whose clean-up was killed, and is removed here.
    """
    parent = cgroup.folder.parent
    parent_lock = _lock(parent)
    if not Cgroup(parent).delegates_cpu:
        _delegate_cpu(Cgroup(parent))
    for other in parent.iterdir():
        if _OURS.fullmatch(other.name):
            with contextlib.suppress(OSError):  # in use
                os.close(_lock(other, wait=False))
                Cgroup(other).remove()
    cgroup.folder.mkdir()
    _lock(cgroup.folder)
    os.close(parent_lock)


def release(cgroup: Cgroup) -> None:
    """Remove a run's cgroup, once the kernel has ended what ran in it."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while True:
        try:
            return cgroup.remove()
        except OSError as error:
            if error.errno != errno.EBUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _delegate_cpu(top: Cgroup) -> None:
    """Let a container's own cgroup hold limited ones.

    Its processes must first move into a child. With any left in it, enabling `cpu` would make it
    a threaded cgroup, whose children can hold no process.
    """
    subtree_control = top.folder / "cgroup.subtree_control"
    subtree_control.write_text("-cpu")
    leaf = Cgroup(top.folder / "init")
    leaf.folder.mkdir(exist_ok=True)
    while processes := top.members.read_text().split():
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                leaf.members.write_text(pid)
    subtree_control.write_text("+cpu")


def _lock(folder: Path, wait: bool = True) -> int:
    import fcntl  # which Windows lacks

    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    return descriptor


def _hierarchies(process: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the top of each writable hierarchy that may have `cpu`, and the process's place."""
    places: dict[str, Path] = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        places |= dict.fromkeys(controllers.split(","), Path(path))  # v2's has no name
    for line in (process / "mountinfo").read_text().splitlines():
        _, _, _, shown, top, flags, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "cpu" in options.split(",")):
            own = places["" if kind == "cgroup2" else "cpu"]
            if "rw" in flags.split(",") and own.is_relative_to(shown):
                yield Path(top), Path(top, own.relative_to(shown))
