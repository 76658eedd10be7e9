"""The contract between an agent and the shell that drives it.

An agent takes inputs and yields actions. It has no socket, thread or clock of its own, so the
same agent runs on a Mininet host, in the controller and in the simulator. A shell carries out
each action before it asks for the next.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from flowbid_core import cores
from flowbid_core.events import Refused
from flowbid_core.messages import Message
from flowbid_core.notices import Notice, Order


@dataclass(frozen=True)
class Start:
    """The first input of every agent."""


class Received(Struct, frozen=True):
    sender: str
    message: Message

    def refused_by(self, host: str, reason: str = "was not expected") -> Refused:
        what = f"{type(self.message).__name__} for round {self.message.round}"
        return Refused(host, self.sender, f"{what} {reason}")


@dataclass(frozen=True)
class Computed:
    result: object
    cpu_seconds: float


@dataclass(frozen=True)
class Woken:
    alarm: object


@dataclass(frozen=True)
class Lost:
    """The connection to `peer` has broken. What was sent on it last may not have arrived."""

    peer: str
    reason: str


@dataclass(frozen=True)
class LinksChanged:
    """For the controller: a port or a switch has gone down or come up."""


class Send(Struct, frozen=True):
    """`pace` is the most bytes a second for the connection, from this message on."""

    to: str
    message: Message
    pace: int | None = None


@dataclass(frozen=True)
class Multicast:
    """Send one copy down the overlay's group tree. Each of `to` receives it whole.

    One that falls behind holds the others up for `patience` seconds at most (None: any time).
    """

    to: tuple[str, ...]
    message: Message
    patience: float | None = None


@dataclass(frozen=True)
class Wake:
    """Asks for Woken after this many seconds. `alarm` tells it apart from any other."""

    seconds: float
    alarm: object


@dataclass(frozen=True)
class Disconnect:
    """Close the connections with `peer`. What is still on its way, to or from it, is given up."""

    peer: str


@dataclass(frozen=True)
class Compute:
    """Heavy work, answered by Computed. The simulator's clock charges `modelled_seconds`."""

    job: Callable[[], object]
    modelled_seconds: float = 0.0

    def run(self) -> Computed:
        began = cores.cpu_seconds()
        result = self.job()
        return Computed(result, cores.cpu_seconds() - began)


Input = Start | Received | Computed | Woken | Lost | LinksChanged | Order
Action = Send | Multicast | Disconnect | Compute | Wake | Notice


class Agent(Protocol):
    def handle(self, happened: Input, now: float) -> Iterator[Action]: ...
