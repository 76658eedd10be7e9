"""What a round has cost each consumer: the counters' figures, beside the predicted ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from bidding.market import Closed
from flowbid_core.events import CostCounted, LinkBytes
from flowbid_core.messages import Task
from sdn_app.metering import meter
from sdn_app.metering.prediction import Prediction, Predictor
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
        self.predictor = Predictor(network, self.capacity)

    def predict(
        self, closed: Closed, plans: Collection[OverlayPlan], task: Task, sent_at: float
    ) -> dict[str, Prediction]:
        """Predict a round in which the task's model left for all winners at `sent_at`."""
        uploading = [_uploading(plan, closed.accepted[plan.consumer]) for plan in plans]
        return self.predictor.predict(uploading, task, sent_at)

    def count(
        self,
        round: int,
        predictions: Mapping[str, Prediction],
        counts: Mapping[Rule, int],
        span: tuple[float, float],
    ) -> Iterator[CostCounted]:
        """`counts` cover the time `span`."""
        network = self._network
        control = _parts(meter.control_bytes(counts, network), network.consumers)
        background = _parts(meter.background_bytes(counts, network), network.consumers)
        scheduled = _parts(self.capacity.background_bytes(*span), network.consumers)
        for name, predicted in predictions.items():
            measured = meter.link_bytes(counts, network, name)
            used = {hop for hop, count in measured.items() if count} | predicted.links.keys()
            links = tuple(
                LinkBytes(a, b, measured[a, b] if self._measured else None, predicted.links[a, b])
                for a, b in sorted(used, key=in_reading_order)
            )
            yield CostCounted(
                round=round,
                consumer=name,
                links=links,
                control_bytes=control[name],
                background_bytes=background[name],
                predicted_background_bytes=scheduled[name],
                predicted_transfer_seconds=predicted.seconds,
                longest_transfer_seconds=predicted.longest_seconds,
            )


def _uploading(plan: OverlayPlan, senders: Collection[str]) -> OverlayPlan:
    """Only a relayed overlay is told of rejections before the round is over."""
    kept = set(senders)
    return replace(plan, parents={owner: to for owner, to in plan.parents.items() if owner in kept})


def _parts(total: int, consumers: Sequence[str]) -> dict[str, int]:
    """Split whole bytes as evenly as they go."""
    part, rest = divmod(total, len(consumers))
    return {name: part + 1 if place < rest else part for place, name in enumerate(consumers)}
