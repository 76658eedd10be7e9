"""What the launcher tells the sandbox."""

import os
from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

from flowbid.markets.installed import AnyEvent
from flowbid_core.events import RunStarted
from topology.network import Network


class User(Struct, frozen=True):
    """Who called sudo. Agents and plug-ins run as this user, never with more rights."""

    uid: int
    gid: int
    groups: list[int]

    @classmethod
    def current(cls) -> Self:
        return cls(os.getuid(), os.getgid(), os.getgroups())


class SandboxJob(Struct, frozen=True):
    """`scenario` is JSON. `began` is the launcher's start on the machine's monotonic clock.

    There is a `user` to go back to only under sudo. `cgroup` is the folder of the run's own, if any
    host has a CPU limit. A run that resumes has the events of its `past` rounds, and the agents'
    `checkpoints`.
    """

    scenario: str
    network: Network
    started: RunStarted
    cli: bool
    user: User | None
    began: float
    cgroup: str | None
    past: Sequence[AnyEvent] = ()
    checkpoints: dict[str, bytes] = field(default_factory=dict)
