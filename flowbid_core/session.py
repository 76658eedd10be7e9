"""The messages between a host and the auctioneer, which outlive any one connection.

Each end counts what it has received. After a break they swap counts, and each sends again what the
other missed. So no bid or payment is lost or doubled when the controller restarts.
"""

import math
from collections import deque
from collections.abc import Iterator

from flowbid_core.agents import Action, Agent, Input, Lost, Received, Send, Wake, Woken
from flowbid_core.messages import AUCTIONEER, Message, Rejoin

_HISTORY = 32  # messages; each end waits for an answer long before
_RECONNECT_SECONDS = 0.05


class Session:
    """One end. While it is not `connected`, messages are kept for later."""

    def __init__(self, peer: str) -> None:
        self.connected = True
        self.received = 0
        self._peer = peer
        self._sent = 0
        self._history: deque[Message] = deque(maxlen=_HISTORY)

    def record(self, send: Send) -> bool:
        """Record an outgoing message, and return whether it is to be sent now."""
        self._sent += 1
        self._history.append(send.message)
        return self.connected

    def greeting(self, started_at: float = 0.0) -> Send:
        """Return the first message of a new connection."""
        return Send(self._peer, Rejoin(0, self.received, started_at))

    def resume(self, rejoin: Rejoin) -> Iterator[Send]:
        """Take the peer's greeting, and yield the messages that it missed."""
        self.connected = True
        missed = self._sent - rejoin.received
        if 0 < missed <= len(self._history):
            yield from (Send(self._peer, message) for message in list(self._history)[-missed:])
        else:
            self._sent = rejoin.received


class ReconnectingAgent:
    """A host's agent, which never learns that its connection to the auctioneer broke."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._session = Session(AUCTIONEER)
        self._started_at = math.inf

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        session = self._session
        self._started_at = min(self._started_at, now)
        match happened:
            case Lost(peer) if peer == AUCTIONEER:
                session.connected = False
                yield Wake(_RECONNECT_SECONDS, session)
            case Woken(Session()):
                yield session.greeting(self._started_at)
            case Received(sender, Rejoin() as rejoin) if (
                sender == AUCTIONEER and not session.connected
            ):
                yield from session.resume(rejoin)
            case _:
                yield from self._pass_on(happened, now)

    def _pass_on(self, happened: Input, now: float) -> Iterator[Action]:
        if isinstance(happened, Received) and happened.sender == AUCTIONEER:
            self._session.received += 1
        for action in self.agent.handle(happened, now):
            if isinstance(action, Send) and action.to == AUCTIONEER:
                if self._session.record(action):
                    yield action
            else:
                yield action
