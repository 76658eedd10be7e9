"""Which owners are offline. Time is in seconds since the network came up, and never goes back."""

import math
from collections.abc import Collection, Iterable, Iterator

from flowbid_core.agents import Received, Wake
from flowbid_core.notices import Idle
from topology.availability import Interval
from topology.network import Network

OFFLINE = "it went offline"
_SLACK_SECONDS = 1e-6  # so that rounding never rings an alarm before its time


class Attendance:
    """Being offline is a condition and no fault: the owner's agent runs on, but gets no work.

    `offline` has those that were so as the round began. Until it `has_begun`, the consumers'
    messages are `held`. `went` has those that went offline after they were hired.
    """

    REBUILT = ("_owners", "_later", "_spells")

    def __init__(self, network: Network) -> None:
        self.offline: frozenset[str] = frozenset()
        self.has_begun = False
        self.held: list[Received] = []
        self.went: set[str] = set()
        self._owners = network.owners
        self._later = {
            name: network.availabilities[host.online].of(name)
            for name, host in network.hosts.items()
            if host.online is not None
        }
        self._spells = {owner: next(spells) for owner, spells in self._later.items()}
        self._hired_until: dict[str, float] = {}

    def begin(self, away: Collection[str], seconds: float) -> Iterator[Idle | Wake]:
        """Begin a round, unless all who are not `away` anyhow are offline and one will be back."""
        starts = {owner: self._spell(owner, seconds)[0] for owner in self._later}
        self.offline = frozenset(owner for owner, start in starts.items() if start > seconds)
        soonest = min((starts.get(o, 0.0) for o in self._owners if o not in away), default=0.0)
        self.has_begun = not seconds < soonest < math.inf
        if not self.has_begun:
            yield Idle(soonest - seconds)
            yield Wake(soonest - seconds + _SLACK_SECONDS, self)

    def watch(self, hired: Iterable[str], seconds: float) -> Iterator[Wake]:
        spells = {owner: self._spell(owner, seconds) for owner in hired if owner in self._later}
        self._hired_until = {
            owner: end if start <= seconds else seconds for owner, (start, end) in spells.items()
        }
        yield from self.set_alarm(seconds)

    def set_alarm(self, seconds: float) -> Iterator[Wake]:
        if self._hired_until:
            left = max(min(self._hired_until.values()) - seconds, 0.0)
            yield Wake(left + _SLACK_SECONDS, self)

    def take_gone(self, seconds: float) -> dict[str, str]:
        """Return the hired that have gone offline since the last call, with the reason."""
        gone = [owner for owner, end in self._hired_until.items() if end <= seconds]
        for owner in gone:
            del self._hired_until[owner]
        self.went.update(gone)
        return dict.fromkeys(gone, OFFLINE)

    def _spell(self, owner: str, seconds: float) -> Interval:
        """Return the present spell, or else the next."""
        while self._spells[owner][1] <= seconds:
            self._spells[owner] = next(self._later[owner])
        return self._spells[owner]
