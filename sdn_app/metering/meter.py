"""Turning rules' counters into bytes and rates on links."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from flowbid_core.messages import AUCTIONEER
from sdn_app.fabric import Fabric
from sdn_app.overlays.plan import Pair
from sdn_app.rules import COUNT, MODEL_KINDS, Rule, RuleKind
from topology.network import Hop, Network


class Meter:
    REBUILT = ("_network", "_fabric")

    def __init__(self, network: Network, fabric: Fabric) -> None:
        self._network = network
        self._fabric = fabric
        self._counted: dict[Rule, int] = {}
        self._saved: Counter[Rule] = Counter()
        self._polled: dict[Rule, int] = {}
        self._polled_at = 0.0

    def save_counts(self, leaving: Collection[Rule]) -> None:
        """Keep what these rules have counted in this round, since deleting one loses that."""
        if any(rule.kind.table == COUNT for rule in leaving):
            counters = self._fabric.read(COUNT)
            last = {rule: counters[rule] for rule in leaving if rule in counters}
            self._saved.update(growth(self._counted, last))

    def forget(self, removed: Iterable[Rule]) -> None:
        """A rule that comes back counts from zero."""
        for rule in removed:
            self._counted.pop(rule, None)
            self._polled.pop(rule, None)

    def close_round(self) -> dict[Rule, int]:
        """Return what each counting rule has gained in this round."""
        counters = dict(self._fabric.read(COUNT))
        gained = self._saved
        gained.update(growth(self._counted, counters))
        self._counted = counters
        self._saved = Counter()
        return gained

    def poll(self, now: float) -> tuple[Counter[Pair], dict[Hop, float]]:
        """Return the bytes that each pair has delivered in this round, and each link's load.

        The load is the rate of all but model traffic since the last poll.
        """
        counters = dict(self._fabric.read())
        gained = growth(self._polled, counters)
        seconds = max(now - self._polled_at, 1e-3)
        self._polled = counters
        self._polled_at = now
        others = {rule: count for rule, count in gained.items() if rule.kind not in MODEL_KINDS}
        load = {hop: 8 * n / seconds for hop, n in _on_links(others, self._network).items()}
        moved: Counter[Pair] = Counter()
        for rule, count in growth(self._counted, self._polled).items():
            if rule.kind in MODEL_KINDS and rule.source and rule.egress == (rule.destination,):
                moved[rule.source, rule.egress[0]] += count
        return moved, load


def growth(before: Mapping[Rule, int], after: Mapping[Rule, int]) -> dict[Rule, int]:
    """Return what each counter gained. One that fell was restarted, so all of it is new."""
    return {
        rule: count - before.get(rule, 0) if count >= before.get(rule, 0) else count
        for rule, count in after.items()
    }


def link_bytes(counts: Mapping[Rule, int], network: Network, consumer: str) -> Counter[Hop]:
    own = {r: n for r, n in counts.items() if r.overlay == consumer and r.kind in MODEL_KINDS}
    return _on_links(own, network)


def background_bytes(counts: Mapping[Rule, int], network: Network) -> int:
    return _on_links(
        {r: n for r, n in counts.items() if r.kind is RuleKind.BACKGROUND}, network
    ).total()


def control_bytes(counts: Mapping[Rule, int], network: Network) -> int:
    """A packet crosses one link more than it does switches, and all cross the auctioneer's."""
    home = network.hosts[AUCTIONEER].switch
    return sum(
        count * (2 if rule.switch == home else 1)
        for rule, count in counts.items()
        if rule.kind is RuleKind.AUCTION
    )


def _on_links(counts: Mapping[Rule, int], network: Network) -> Counter[Hop]:
    """Charge each rule to the links it sends on, and a route's first also to the link before."""
    charged: Counter[Hop] = Counter()
    for rule, count in counts.items():
        for neighbour in rule.egress:
            charged[rule.switch, neighbour] += count
        if rule.egress and rule.source and network.hosts[rule.source].switch == rule.switch:
            charged[rule.source, rule.switch] += count
    return charged
