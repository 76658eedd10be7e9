"""What the controller asks of the switches, real or simulated."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Protocol

from sdn_app.rules import Rule, RuleKind
from topology.network import Hop


@dataclass(frozen=True)
class Diff:
    added: Set[Rule]
    removed: Set[Rule] = frozenset()


@dataclass(frozen=True)
class Reconciled:
    """How many entries the switches held as they should, lacked, and held that nobody wanted."""

    kept: int
    added: int
    removed: int

    def __str__(self) -> str:
        return f"{self.kept} rules kept, {self.added} added and {self.removed} removed"


class Fabric(Protocol):
    is_real: bool

    def reconcile(self, rules: Set[Rule]) -> Reconciled:
        """Have the switches hold just these, whatever they held. Counters go on counting."""

    def failed_links(self) -> frozenset[Hop]:
        """Return the links that are down now, each as its `a` and `b`."""

    def apply(self, diff: Diff) -> float | None:
        """Return only when every switch has confirmed, with the seconds that a real one took."""

    def read(self, table: int | None = None) -> Mapping[Rule, int]:
        """Return the exact byte counters of the rules in one table, or in all."""


def steps(old: Set[Rule], new: Set[Rule]) -> list[Diff]:
    """Return the diffs that lead from `old` to `new`, each to be confirmed before the next.

    A transfer that moves is switched to its new route last, once the rest of that is installed.
    """
    added, removed = new - old, old - new
    if not any(rule.generation for rule in added):
        return [Diff(added, removed)]
    passed = {(rule.switch, rule.source, rule.destination) for rule in old}
    switching = {rule for rule in added if (rule.switch, rule.source, rule.destination) in passed}
    # Half of an old tree and half of a new one could copy packets in a circle.
    switching |= {rule for rule in added if rule.kind is RuleKind.MODEL_COPY}
    return [Diff(added - switching, removed), Diff(switching)]
