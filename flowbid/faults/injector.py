"""Dealing the scenario's blows to a backend."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from flowbid.faults import schedule
from flowbid.faults.damage import Damage
from flowbid.faults.settings import Fault
from flowbid_core import seeds
from flowbid_core.events import Incident
from flowbid_core.notices import Amend
from flowbid_core.units import parse_duration
from topology.network import Hop, Network


class FaultTarget(Protocol):
    """What a backend lets be done to it."""

    def pause(self, seconds: float) -> None:
        """Let the round go on until so long after its models began to leave, or until its end."""

    def set_links(self, links: Sequence[Hop], up: bool) -> None: ...

    def amend(self, amend: Amend) -> None:
        """Set these bandwidths, and tell the controller."""

    def crash(self, owner: str) -> None: ...

    def revive(self, owner: str) -> None:
        """Start a new agent on the host, if its last one has died."""

    def stall(self, owner: str, seconds: float) -> None: ...

    def restart_controller(self) -> None: ...


class FaultInjector:
    """A run that resumes is given its `past` incidents, and is broken again as it was."""

    def __init__(
        self,
        network: Network,
        faults: Sequence[Fault],
        seed: int,
        target: FaultTarget,
        tell: Callable[[Incident], None],
        past: Iterable[Incident],
    ) -> None:
        self.damage = Damage(network)
        self._faults, self._seed = faults, seed
        self._target = target
        self._tell = tell
        away = [Incident("leave", owner) for owner in sorted(schedule.latecomers(self._faults))]
        for blow in (*away, *past):
            self.damage.add(blow)
        if self.damage.left or self.damage.bandwidths:
            self._amend()
        target.set_links(sorted(self.damage.failed), up=False)
        for owner in sorted(self.damage.crashed):
            target.crash(owner)

    def inject_round(self, round: int, winners: Sequence[str]) -> None:
        """Deal this round's blows, each at its time."""
        for place, fault in enumerate(self._faults):
            if fault.round == round:
                self._target.pause(fault.after)
                for blow in schedule.blows_of(fault, self._choose(fault, place, winners)):
                    self.inject(blow)

    def inject(self, blow: Incident) -> None:
        target, before = self._target, self.damage.failed
        self.note(blow)
        match blow.kind:
            case "crash":
                target.crash(blow.subject)
            case "straggle":
                target.stall(blow.subject, parse_duration(blow.detail))
            case "restart":
                target.restart_controller()
            case "join":
                target.revive(blow.subject)
                self._amend()
            case "leave" | "link_slow":
                self._amend()
            case _:
                failed = self.damage.failed
                target.set_links(sorted(failed ^ before), up=failed < before)

    def note(self, blow: Incident) -> None:
        """Take in a blow, which may be one that the user has dealt."""
        self.damage.add(blow)
        self._tell(blow)

    def _choose(self, fault: Fault, place: int, winners: Sequence[str]) -> list[str]:
        alive = [winner for winner in winners if winner not in self.damage.crashed]
        count = min(fault.crash_winners or fault.straggle_winners or 0, len(alive))
        return seeds.stream(self._seed, "fault", place).sample(alive, count)

    def _amend(self) -> None:
        self._target.amend(Amend(frozenset(self.damage.left), dict(self.damage.bandwidths)))
