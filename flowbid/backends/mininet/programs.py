"""The programs that run beside the hosts. When one of them ends, the run fails."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from flowbid.backends.mininet.job import User
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid_core.errors import RunError, describe_exit
from topology.emulation import system


class Programs:
    """Their logs go into `folder`."""

    def __init__(self, user: User | None, supervisor: Supervisor, folder: Path) -> None:
        self._user = user
        self._supervisor = supervisor
        self._folder = folder
        self._children: list[subprocess.Popen[bytes]] = []  # or subprocess would reap them itself

    def start_as_root(
        self, name: str, command: Sequence[str], may_exit: int | None = None, **options: Any
    ) -> subprocess.Popen[bytes]:
        """Any end but the status `may_exit` fails the run, with the program's last line."""
        log = self._folder / f"{name.removeprefix('the ')}.log"
        with log.open("wb") as errors:
            options.setdefault("stdin", subprocess.DEVNULL)
            child = subprocess.Popen(command, stderr=errors, start_new_session=True, **options)

        def ended(status: int) -> None:
            if status != may_exit:
                lines = log.read_text(errors="replace").strip().splitlines() if status > 0 else []
                raise RunError(": ".join([f"{name} {describe_exit(status)}", *lines[-1:]]))

        self._children.append(child)
        self._supervisor.watch(child.pid, ended)
        return child

    def start(self, name: str, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """As `start_as_root`, but as the user."""
        if user := self._user:
            options |= {"user": user.uid, "group": user.gid, "extra_groups": user.groups}
        return self.start_as_root(name, command, **options)

    def start_helper(
        self, name: str, module: ModuleType, plan: object, descriptors: Collection[int]
    ) -> None:
        """Start a module, hand over its plan and descriptors, and wait until it is ready."""
        helper = self.start(
            name,
            [sys.executable, "-m", module.__name__],
            pass_fds=tuple(descriptors),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        system.raise_priority(helper.pid)  # a link must not wait for training
        assert helper.stdin
        assert helper.stdout
        with contextlib.suppress(BrokenPipeError), helper.stdin:  # its last line says why
            helper.stdin.write(msgspec.json.encode(plan))
        helper.stdout.read()
        for descriptor in descriptors:
            os.close(descriptor)
