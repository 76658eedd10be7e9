"""The one step that every agent repeats: wait for a certain message from each of some hosts."""

from collections.abc import Iterable

from flowbid_core.agents import Received
from flowbid_core.messages import Message


class PendingReplies:
    def __init__(
        self, kind: type[Message] | tuple[type[Message], ...], round: int, senders: Iterable[str]
    ) -> None:
        self.kind = kind
        self.round = round
        self.missing = set(senders)

    @property
    def complete(self) -> bool:
        return not self.missing

    def admit(self, received: Received) -> bool:
        """Count this reply, unless it is of another kind or round, or its sender is not awaited."""
        message, sender = received.message, received.sender
        expected = isinstance(message, self.kind) and message.round == self.round
        if not expected or sender not in self.missing:
            return False
        self.missing.remove(sender)
        return True

    def excuse(self, senders: Iterable[str]) -> bool:
        """Wait no longer for these, and return whether they were the last."""
        waited = bool(self.missing)
        self.missing.difference_update(senders)
        return waited and self.complete
