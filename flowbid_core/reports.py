"""What passes between the agents and whoever runs them, beside the emulated network."""

from typing import Self

from msgspec import Struct

from flowbid_core.errors import RunError
from flowbid_core.events import AnyEvent


class _Signal(Struct, frozen=True, tag=True, tag_field="event"):
    pass


class Begin(_Signal, frozen=True):
    """To each consumer: buy a round of training."""

    round: int


class ListFlows(_Signal, frozen=True):
    """To the controller: answer with Flows."""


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
    """From the auctioneer: every host has joined."""


class Counted(_Signal, frozen=True):
    """From the controller: the round is over, and its cost is reported."""


class Checkpoint(_Signal, frozen=True):
    """A consumer's model after this round, as a safetensors file."""

    consumer: str
    model: bytes


class Failed(_Signal, frozen=True):
    cause: str
    trace: str

    @classmethod
    def of(cls, error: RunError) -> Self:
        return cls(str(error), error.trace)


Order = Begin | ListFlows
Report = AnyEvent | Flows | Listening | Programmed | Opened | Counted | Checkpoint | Failed
