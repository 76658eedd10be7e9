"""The one step that every agent repeats: wait for a certain message from each of some hosts."""

from collections.abc import Iterable

from flowbid_core.agents import Received
from flowbid_core.messages import Message


class Gathering:
    def __init__(
        self, kind: type[Message] | tuple[type[Message], ...], round: int, senders: Iterable[str]
    ) -> None:
        self._kind = kind
        self._round = round
        self._missing = set(senders)

    @property
    def complete(self) -> bool:
        return not self._missing

    def admit(self, received: Received) -> bool:
        """Tick off the sender, unless this message is a stray, a stranger's or a repeat."""
        message, sender = received.message, received.sender
        expected = isinstance(message, self._kind) and message.round == self._round
        if not expected or sender not in self._missing:
            return False
        self._missing.remove(sender)
        return True
