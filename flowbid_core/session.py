"""The conversation between a host and the auctioneer, which outlives any one connection.

Each end counts what it has heard. After a break they swap counts, and each says again what the
other missed. So no bid or payment is lost or doubled when the controller restarts.
"""

import math
from collections import deque
from collections.abc import Iterator

from flowbid_core.agents import Action, Agent, Input, Lost, Received, Send, Wake, Woken
from flowbid_core.messages import AUCTIONEER, Message, Rejoin

_REMEMBERED = 32  # messages; each end waits for an answer long before
_REDIAL_SECONDS = 0.05


class Session:
    """One end. While it is not `whole`, what is said is kept for later."""

    def __init__(self, peer: str) -> None:
        self.whole = True
        self.heard = 0
        self._peer = peer
        self._count = 0
        self._said: deque[Message] = deque(maxlen=_REMEMBERED)

    def say(self, send: Send) -> bool:
        """Note a message, and return whether it is to be sent now."""
        self._count += 1
        self._said.append(send.message)
        return self.whole

    def greeting(self, born: float = 0.0) -> Send:
        return Send(self._peer, Rejoin(0, self.heard, born))

    def mend(self, rejoin: Rejoin) -> Iterator[Send]:
        self.whole, missed = True, self._count - rejoin.heard
        if 0 < missed <= len(self._said):
            yield from (Send(self._peer, message) for message in list(self._said)[-missed:])
        else:
            self._count = rejoin.heard


class ReconnectingAgent:
    """A host's agent, which never learns that its connection to the auctioneer broke."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._session = Session(AUCTIONEER)
        self._born = math.inf

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        session, self._born = self._session, min(self._born, now)
        match happened:
            case Lost(peer) if peer == AUCTIONEER:
                session.whole = False
                yield Wake(_REDIAL_SECONDS, session)
            case Woken(Session()):
                yield session.greeting(self._born)
            case Received(sender, Rejoin() as rejoin) if sender == AUCTIONEER and not session.whole:
                yield from session.mend(rejoin)
            case _:
                session.heard += isinstance(happened, Received) and happened.sender == AUCTIONEER
                for action in self._agent.handle(happened, now):
                    ours = isinstance(action, Send) and action.to == AUCTIONEER
                    if not ours or (isinstance(action, Send) and session.say(action)):
                        yield action
