"""What a round's plans should cost in link bytes and in time, by the model in topology.traffic."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from flowbid_core.messages import AUCTIONEER, Task
from flowbid_core.transport import multicast
from sdn_app.overlays.plan import OverlayPlan, Pair
from topology import traffic
from topology.capacity import Capacity
from topology.network import Hop, Network
from topology.routes import ShortestPaths
from topology.traffic import Finish, Traffic, framed_bytes


@dataclass(frozen=True)
class Prediction:
    """`longest_seconds` is under the worst background and traces; None where loss is random."""

    links: Counter[Hop]
    seconds: float
    longest_seconds: float | None


def datagram_bytes(payload: int, mtu: int) -> int:
    """Return what a multicast message adds to each link of its tree."""
    headers = traffic.FRAME_BYTES - traffic.MTU + multicast.HEADERS
    return payload + headers * math.ceil(payload / (mtu - multicast.HEADERS))


class Predictor:
    def __init__(self, network: Network, capacity: Capacity) -> None:
        self._network = network
        self._capacity = capacity
        self._paths = ShortestPaths(network)
        self._piece = traffic.piece_bytes(network)
        self._mtu = traffic.multicast_mtu(network)
        self._frames = traffic.frames_per_segment(network)

    def predict(self, plans: Sequence[OverlayPlan], task: Task, at: float) -> dict[str, Prediction]:
        """Predict a task's transfers, which begin `at` seconds after the network came up."""
        likely = self._seconds(plans, task, at, self._capacity.finish)
        longest = likely
        if self._network.background or self._network.traces:
            longest = self._seconds(plans, task, at, self._capacity.latest_finish)
        predictions = {}
        for plan in plans:
            name = plan.consumer
            links = self._links(plan, task)
            lossy = any(self._network.neighbours[a][b].loss for a, b in links)
            predictions[name] = Prediction(links, likely[name], None if lossy else longest[name])
        return predictions

    def _links(self, plan: OverlayPlan, task: Task) -> Counter[Hop]:
        links = Counter[Hop]()
        size = task.download_bytes
        if plan.multicast:
            links.update(dict.fromkeys(_tree(plan), datagram_bytes(size, self._mtu)))
        uploads = [(pair, task.model_bytes) for pair in plan.parents.items()]
        for pair, payload in (*self._downloads(plan, size), *uploads):
            for route, part in plan.legs(pair, payload):
                data, answers = traffic.counted_bytes(part, self._frames)
                links.update(dict.fromkeys(pairwise(route), data))
                links.update(dict.fromkeys(pairwise(plan.route(*pair[::-1])), answers))
        # Each winner reports its peaks, and each that is to upload is told its factors.
        reports = [(winner, plan.consumer) for winner in plan.winners]
        for pair in *reports, *((plan.consumer, owner) for owner in plan.parents):
            links.update(dict.fromkeys(pairwise(plan.route(*pair)), task.scale_bytes))
        return +links  # without the zeros

    def _downloads(self, plan: OverlayPlan, size: int) -> Iterator[tuple[Pair, float]]:
        """Yield what TCP carries to each winner: the model, or what the multicast loses of it."""
        for pair in ((plan.consumer, winner) for winner in plan.winners):
            share = traffic.loss_of(self._network, plan.route(*pair)) if plan.multicast else 1
            yield pair, share * size

    def _seconds(
        self, plans: Sequence[OverlayPlan], task: Task, at: float, finish: Finish
    ) -> dict[str, float]:
        """Consumers send at the same time, and take turns on the links that they share."""
        downloaded = self._downloaded(plans, task.download_bytes, at, finish)
        judged = {p.consumer: downloaded[p.consumer] + self._regrouping(p) for p in plans}
        summed = self._summed(plans, task.model_bytes, judged, finish)
        return {plan.consumer: summed[plan.consumer] - at for plan in plans}

    def _downloaded(
        self, plans: Sequence[OverlayPlan], size: int, at: float, finish: Finish
    ) -> dict[str, float]:
        """Return when each consumer's last winner has the model."""
        links = Traffic(finish)
        datagrams = datagram_bytes(size, self._mtu)
        spread = {p.consumer: links.carry(_tree(p), datagrams, at) for p in plans if p.multicast}
        done = {plan.consumer: at for plan in plans}
        for plan, pair, payload in _in_turns([(p, list(self._downloads(p, size))) for p in plans]):
            name = plan.consumer
            round_trip = self._round_trip(plan, pair)
            connected = max(spread.get(name, at), at + round_trip)
            asked = round_trip if plan.multicast and payload else 0.0
            done[name] = max(
                done[name], self._arrival(links, plan, pair, payload, connected + asked)
            )
        return done

    def _summed(
        self, plans: Sequence[OverlayPlan], size: int, judged: Mapping[str, float], finish: Finish
    ) -> dict[str, float]:
        """Return when each parent has its sum. It can neither begin nor end before its children."""
        links = Traffic(finish)
        begun = dict(judged)
        done = dict(judged)
        leaves_first = [(p, [(pair, size) for pair in [*p.parents.items()][::-1]]) for p in plans]
        for plan, pair, _ in _in_turns(leaves_first):
            name = plan.consumer
            child, parent = pair
            told = judged[name] + self._delay(plan, (name, child))
            connected = told + (0.0 if parent == name else self._round_trip(plan, pair))
            start = max(connected, begun.get(child, connected))
            arrival = self._arrival(links, plan, pair, size, start)
            if child in done:
                arrival = max(arrival, self._passed_on(plan, pair, size, done[child], finish))
            begun[parent] = max(begun.get(parent, start), start + self._delay(plan, pair))
            done[parent] = max(done.get(parent, arrival), arrival)
        return done

    def _passed_on(
        self, plan: OverlayPlan, pair: Pair, size: int, at: float, finish: Finish
    ) -> float:
        """Return when the last piece of a sum that is complete `at` reaches the next parent."""
        bits = 8 * framed_bytes(min(size, self._piece)) * plan.fan_in[pair[1]]
        sent = max(finish(hop, at, bits) for hop in pairwise(plan.route(*pair)))
        # In slow start it waits for the relay's own window too: half a round trip, on average.
        return sent + self._round_trip(plan, pair) / 2 + self._delay(plan, pair)

    def _regrouping(self, plan: OverlayPlan) -> float:
        """Return the time to ask the controller for a tree without the rejected."""
        if not plan.relays or len(plan.parents) == len(plan.winners):
            return 0.0
        route = self._paths.route(AUCTIONEER, plan.consumer)
        return traffic.delay_of(self._network, route) + traffic.delay_of(self._network, route[::-1])

    def _arrival(
        self, links: Traffic, plan: OverlayPlan, pair: Pair, payload: float, at: float
    ) -> float:
        legs = plan.legs(pair, payload)
        sent = max(
            (links.carry(pairwise(r), framed_bytes(part), at) for r, part in legs), default=at
        )
        waited = traffic.slow_start(payload, sent - at, self._round_trip(plan, pair))
        return sent + waited + self._delay(plan, pair)

    def _delay(self, plan: OverlayPlan, pair: Pair) -> float:
        return traffic.delay_of(self._network, plan.route(*pair))

    def _round_trip(self, plan: OverlayPlan, pair: Pair) -> float:
        return self._delay(plan, pair) + self._delay(plan, pair[::-1])


def _tree(plan: OverlayPlan) -> list[Hop]:
    return [(node, after) for node, branches in plan.branches().items() for after in branches]


def _in_turns(
    transfers: Sequence[tuple[OverlayPlan, Sequence[tuple[Pair, float]]]],
) -> list[tuple[OverlayPlan, Pair, float]]:
    """Return every plan's first transfer, then every plan's second, and so on."""
    queues = [[(plan, pair, payload) for pair, payload in own] for plan, own in transfers]
    return [transfer for turn in zip_longest(*queues) for transfer in turn if transfer]
