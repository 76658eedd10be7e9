"""Injecting the scenario's faults into a backend."""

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
    """The faults that a backend can apply."""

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
    """A run that resumes is given its `past` incidents, and applies their effects again."""

    def __init__(
        self,
        network: Network,
        faults: Sequence[Fault],
        seed: int,
        target: FaultTarget,
        report: Callable[[Incident], None],
        past: Iterable[Incident],
    ) -> None:
        self.damage = Damage(network)
        self._faults = faults
        self._seed = seed
        self._target = target
        self._report = report
        away = [Incident("leave", owner) for owner in sorted(schedule.initially_absent(faults))]
        for incident in (*away, *past):
            self.damage.add(incident)
        if self.damage.left or self.damage.bandwidths:
            self._amend()
        target.set_links(sorted(self.damage.failed), up=False)
        for owner in sorted(self.damage.crashed):
            target.crash(owner)

    def inject_round(self, round: int, winners: Sequence[str]) -> None:
        """Inject this round's faults, each at its time."""
        for place, fault in enumerate(self._faults):
            if fault.round == round:
                self._target.pause(fault.after)
                for incident in schedule.incidents_of(fault, self._choose(fault, place, winners)):
                    self.inject(incident)

    def inject(self, incident: Incident) -> None:
        target = self._target
        before = self.damage.failed
        self.record(incident)
        match incident.kind:
            case "crash":
                target.crash(incident.subject)
            case "straggle":
                target.stall(incident.subject, parse_duration(incident.detail))
            case "restart":
                target.restart_controller()
            case "join":
                target.revive(incident.subject)
                self._amend()
            case "leave" | "link_slow":
                self._amend()
            case _:
                failed = self.damage.failed
                changed = failed.symmetric_difference(before)
                target.set_links(sorted(changed), up=len(failed) < len(before))

    def record(self, incident: Incident) -> None:
        """Record a fault, which may be one that the user caused."""
        self.damage.add(incident)
        self._report(incident)

    def _choose(self, fault: Fault, place: int, winners: Sequence[str]) -> list[str]:
        alive = [winner for winner in winners if winner not in self.damage.crashed]
        count = min(fault.crash_winners or fault.straggle_winners or 0, len(alive))
        return seeds.stream(self._seed, "fault", place).sample(alive, count)

    def _amend(self) -> None:
        self._target.amend(Amend(frozenset(self.damage.left), dict(self.damage.bandwidths)))
