"""Which hosts the auctioneer can reach, and why it cannot reach the other owners."""

from collections.abc import Collection, Iterator

from flowbid_core.agents import Lost, Send
from flowbid_core.messages import AUCTIONEER, Rejoin
from flowbid_core.session import Session
from topology.network import Network
from topology.routes import ShortestPaths

RESTARTED = "it restarted"
CUT_OFF = "it is cut off"


class Presence:
    """An owner is absent while it is cut off, disconnected or silent."""

    REBUILT = ("_network", "_cut_off")

    def __init__(self, network: Network) -> None:
        self._network = network
        self._sessions: dict[str, Session] = {}
        self._joined_at: dict[str, float] = {}
        self._cut_off: dict[str, str] = {}
        self._silent: dict[str, str] = {}

    @property
    def everyone_joined(self) -> bool:
        return len(self._joined_at) == len(self._network.owners) + len(self._network.consumers)

    @property
    def absent(self) -> dict[str, str]:
        """Each absent owner, and the reason."""
        return self._silent | self._cut_off

    def has_joined(self, host: str) -> bool:
        return host in self._joined_at

    def join(self, host: str, now: float) -> None:
        """Begin a new session with an agent that has just sent its first message."""
        self._joined_at[host] = now
        self._sessions[host] = Session(host)
        self.record_received(host)

    def rejoin(self, host: str, rejoin: Rejoin) -> Iterator[Send]:
        """Answer a host that has opened a new connection."""
        if host not in self._joined_at or rejoin.started_at > self._joined_at[host]:
            self.lose(Lost(host, RESTARTED))
            yield Session(host).greeting()  # so that it repeats its first message, which was lost
            return
        self._silent.pop(host, None)
        yield self._sessions[host].greeting()
        yield from self._sessions[host].resume(rejoin)

    def record_received(self, host: str) -> None:
        self._sessions[host].received += 1
        self._silent.pop(host, None)

    def record_sent(self, send: Send) -> bool:
        """Return whether to send the message now. If not, it is sent when its host rejoins."""
        return self._sessions[send.to].record(send)

    def lose(self, lost: Lost) -> None:
        if session := self._sessions.get(lost.peer):
            session.connected = False
            self.mark_absent([lost.peer], lost.reason)

    def mark_absent(self, hosts: Collection[str], reason: str) -> None:
        """Count these as absent until their next message. A consumer is always waited for."""
        for host in hosts:
            if host not in self._network.consumers:
                self._silent.setdefault(host, reason)

    def disconnect_all(self) -> None:
        """Note that every connection ended with the previous controller. Nobody is absent yet."""
        for session in self._sessions.values():
            session.connected = False

    def disconnected(self) -> list[str]:
        return [host for host, session in self._sessions.items() if not session.connected]

    def check_paths(self, paths: ShortestPaths) -> None:
        """Find the owners that no path joins to the auctioneer."""
        owners = (o for o in self._network.owners if not paths.connected(AUCTIONEER, o))
        self._cut_off = dict.fromkeys(owners, CUT_OFF)
