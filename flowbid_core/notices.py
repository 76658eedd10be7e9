"""What passes between the agents and whoever runs them, beside the emulated network."""

from typing import Self

from msgspec import Struct

from flowbid_core.errors import RunError
from flowbid_core.events import Event


class _Signal(Struct, frozen=True, tag=True, tag_field="event"):
    pass


class Begin(_Signal, frozen=True):
    """To each consumer: start this round."""

    round: int


class ListFlows(_Signal, frozen=True):
    """To the controller: answer with Flows."""


class Amend(_Signal, frozen=True):
    """To the controller: the owners that have left, and the links that have a new bandwidth."""

    left: frozenset[str]
    bandwidths: dict[tuple[str, str], float | None]


class HandOver(_Signal, frozen=True):
    """To the controller: answer with HandedOver, and do nothing more."""


class HandedOver(_Signal, frozen=True):
    """What the next controller starts from. The shell adds what is `outside` the agent."""

    state: bytes
    outside: bytes = b""


class Flow(Struct, frozen=True):
    """A rule in words. `bytes` is None where no counter was found for it."""

    switch: str
    table: int
    overlay: str | None
    meaning: str
    bytes: int | None


class Flows(_Signal, frozen=True):
    flows: tuple[Flow, ...]


class Listening(_Signal, frozen=True):
    """From the controller: switches may connect."""

    framework: str


class Programmed(_Signal, frozen=True):
    """From the controller: the switches carry traffic to and from the auctioneer."""


class Opened(_Signal, frozen=True):
    """From the auctioneer: every host has joined. The network's clock is 0 at its time `up_at`."""

    up_at: float = 0.0


class Idle(_Signal, frozen=True):
    """From the controller: the round begins only after so long, when an owner is back online."""

    seconds: float


class Connected(_Signal, frozen=True):
    """From the controller: the overlays of these winners are up, and the models are being sent."""

    winners: tuple[str, ...]


class Counted(_Signal, frozen=True):
    """From the controller: the round is over, and its cost is reported."""


class ModelFile(_Signal, frozen=True):
    """A consumer's model after this round, as a safetensors file."""

    consumer: str
    model: bytes


class Checkpoint(_Signal, frozen=True):
    """An agent's state as a round ends, from which a run can resume."""

    host: str
    state: bytes


class Computing(_Signal, frozen=True):
    """From a host in Mininet, as heavy work begins and ends, so that a stuck one can be named."""

    host: str
    begun: bool


class Failed(_Signal, frozen=True):
    cause: str
    trace: str
    refusal: str

    @classmethod
    def of(cls, error: RunError) -> Self:
        return cls(str(error), error.trace, error.refusal)

    def error(self) -> RunError:
        return RunError(self.cause, self.trace, self.refusal)


Order = Begin | ListFlows | Amend | HandOver
Milestone = Listening | Programmed | Opened | Connected | Counted | Flows | HandedOver
"""What a backend waits for."""
Notice = Event | Milestone | ModelFile | Checkpoint | Computing | Idle | Failed
