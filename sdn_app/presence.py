"""Which hosts the auctioneer can talk to, and why it cannot talk to the other owners."""

from collections.abc import Collection, Iterator

from flowbid_core.agents import Lost, Send
from flowbid_core.messages import AUCTIONEER, Rejoin
from flowbid_core.session import Session
from topology.network import Network
from topology.routes import ShortestPaths

AFRESH = "it started afresh"


class Presence:
    """An owner is absent while it is cut off, disconnected or silent."""

    REBUILT = ("_network", "_cut_off")

    def __init__(self, network: Network) -> None:
        self._network = network
        self._sessions: dict[str, Session] = {}
        self._joined: dict[str, float] = {}
        self._cut_off: dict[str, str] = {}
        self._unheard: dict[str, str] = {}

    @property
    def everyone_joined(self) -> bool:
        return len(self._joined) == len(self._network.owners) + len(self._network.consumers)

    @property
    def absent(self) -> dict[str, str]:
        return self._unheard | self._cut_off

    def has_joined(self, host: str) -> bool:
        return host in self._joined

    def join(self, host: str, now: float) -> None:
        """Start afresh with an agent that has just sent its first message."""
        self._joined[host] = now
        self._sessions[host] = Session(host)
        self.hear(host)

    def rejoin(self, host: str, rejoin: Rejoin) -> Iterator[Send]:
        if host not in self._joined or rejoin.born > self._joined[host]:
            self.lose(Lost(host, AFRESH))
            yield Session(host).greeting()  # so it says again the first message, which was lost
            return
        self._unheard.pop(host, None)
        yield self._sessions[host].greeting()
        yield from self._sessions[host].mend(rejoin)

    def hear(self, host: str) -> None:
        self._sessions[host].heard += 1
        self._unheard.pop(host, None)

    def say(self, send: Send) -> bool:
        """Note a message, and return whether it is to be sent now."""
        return self._sessions[send.to].say(send)

    def lose(self, lost: Lost) -> None:
        if session := self._sessions.get(lost.peer):
            session.whole = False
            self.miss([lost.peer], lost.reason)

    def miss(self, hosts: Collection[str], reason: str) -> None:
        """Count these as absent until they are heard again. A consumer is always waited for."""
        for host in hosts:
            if host not in self._network.consumers:
                self._unheard.setdefault(host, reason)

    def cut(self) -> None:
        """Every connection has gone with the controller before this one."""
        for session in self._sessions.values():
            session.whole = False

    def disconnected(self) -> list[str]:
        return [host for host, session in self._sessions.items() if not session.whole]

    def survey(self, paths: ShortestPaths) -> None:
        owners = (o for o in self._network.owners if not paths.connected(AUCTIONEER, o))
        self._cut_off = dict.fromkeys(owners, "it is cut off")
