"""What a round has cost each consumer: the counters' figures, beside the predicted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from bidding.auctioneer import Closed
from flowbid_core.events import CostCounted, LinkBytes
from flowbid_core.messages import Task
from sdn_app.metering import meter
from sdn_app.metering.prediction import Predictor
from sdn_app.overlays.plan import OverlayPlan
from sdn_app.rules import Rule, in_reading_order
from topology.capacity import Capacity
from topology.network import Network


class Costing:
    """`measured` says whether the counters are those of real switches."""

    def __init__(self, network: Network, measured: bool) -> None:
        self.capacity = Capacity(network)
        self._network = network
        self._measured = measured
        self._predictor = Predictor(network, self.capacity)

    def count(
        self,
        closed: Closed,
        plans: Collection[OverlayPlan],
        counts: Mapping[Rule, int],
        transfer: tuple[Task, float],
        span: tuple[float, float],
    ) -> Iterator[CostCounted]:
        """`transfer` is the task and when its model left, and `span` the time counted."""
        network = self._network
        uploading = [_uploading(plan, closed.accepted[plan.consumer]) for plan in plans]
        control = _parts(meter.control_bytes(counts, network), network.consumers)
        background = _parts(meter.background_bytes(counts, network), network.consumers)
        scheduled = _parts(self.capacity.background_bytes(*span), network.consumers)
        for name, predicted in self._predictor.predict(uploading, *transfer).items():
            measured = meter.link_bytes(counts, network, name)
            links = tuple(
                LinkBytes(*hop, measured[hop] if self._measured else None, predicted.links[hop])
                for hop in sorted({*+measured, *predicted.links}, key=in_reading_order)
            )
            seconds = predicted.seconds, predicted.longest_seconds
            others = control[name], background[name], scheduled[name]
            yield CostCounted(closed.round, name, links, *others, *seconds)


def _uploading(plan: OverlayPlan, senders: Collection[str]) -> OverlayPlan:
    """Only a tree hears of rejections before the round is over."""
    kept = set(senders)
    return replace(plan, parents={owner: to for owner, to in plan.parents.items() if owner in kept})


def _parts(total: int, consumers: Sequence[str]) -> dict[str, int]:
    part, rest = divmod(total, len(consumers))
    return {name: part + (place < rest) for place, name in enumerate(consumers)}
