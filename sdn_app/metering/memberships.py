"""Predicting the cost of winners that do not wait for each other, from when each one joined.

A job's whole cost is predicted for the round that settles it, while counters follow the clock. So
the two agree over a run, and not round by round.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from bidding.market import Closed
from flowbid_core.messages import Task
from sdn_app.metering.prediction import Prediction, Predictor
from sdn_app.overlays.plan import OverlayPlan
from topology.network import Hop


class Memberships:
    def __init__(self) -> None:
        self._joined_at: dict[str, float] = {}
        self._left: dict[str, OverlayPlan] = {}  # each with the routes that its owner had

    def join(self, owners: Iterable[str], now: float) -> None:
        self._joined_at |= dict.fromkeys(owners, now)

    def leave(self, owners: Iterable[str], plan: OverlayPlan) -> None:
        self._left |= {owner: plan.among([owner]) for owner in owners}

    def predict(
        self, closed: Closed, plans: Collection[OverlayPlan], task: Task, predictor: Predictor
    ) -> dict[str, Prediction]:
        predictions = {}
        for plan in plans:
            name = plan.consumer
            parts = [
                predictor.predict([together], task, at)[name]
                for at, together in self._by_start(closed.accepted[name], plan).items()
            ]
            links = sum((part.links for part in parts), Counter[Hop]())
            for owner, (seconds, upload) in (closed.cut_short or {}).items():
                at, alone = self._take(owner, plan)
                links += _part_sent(predictor, alone, task, at, seconds, upload)
            longest = [part.longest_seconds for part in parts]
            predictions[name] = Prediction(
                links,
                max((part.seconds for part in parts), default=0.0),
                None if None in longest else max(filter(None, longest), default=0.0),
            )
        return predictions

    def _take(self, owner: str, plan: OverlayPlan) -> tuple[float, OverlayPlan]:
        alone = self._left.pop(owner, None) or plan.among([owner])
        return self._joined_at.pop(owner, 0.0), alone

    def _by_start(self, owners: Iterable[str], plan: OverlayPlan) -> dict[float, OverlayPlan]:
        """Those that began together took turns on the links that they share."""
        groups: defaultdict[float, list[OverlayPlan]] = defaultdict(list)
        for owner in owners:
            at, alone = self._take(owner, plan)
            groups[at].append(alone)
        return {at: _merged(group) for at, group in groups.items()}


def _merged(plans: list[OverlayPlan]) -> OverlayPlan:
    pairs = [(p, pair) for p in plans for ends in p.connections() for pair in (ends, ends[::-1])]
    return replace(
        plans[0],
        winners=tuple(winner for plan in plans for winner in plan.winners),
        parents={owner: to for plan in plans for owner, to in plan.parents.items()},
        routes={pair: plan.routes[pair] for plan, pair in pairs},
        taken_at={pair: plan.taken_at[pair] for plan, pair in pairs},
    )


def _part_sent(
    predictor: Predictor, plan: OverlayPlan, task: Task, at: float, seconds: float, upload: float
) -> Counter[Hop]:
    """Return the link bytes of one job that was stopped, after `upload` of its `seconds`."""
    name = plan.consumer
    down = predictor.predict([replace(plan, parents={})], task, at)[name]
    if not upload:
        return _share(down.links, seconds, down.seconds)
    # Begun so that the upload falls where it did, for links whose rates vary.
    whole = predictor.predict([plan], task, max(at + seconds - upload - down.seconds, 0.0))[name]
    return down.links + _share(whole.links - down.links, upload, whole.seconds - down.seconds)


def _share(links: Mapping[Hop, int], taken: float, needed: float) -> Counter[Hop]:
    share = taken / needed if taken < needed else 1.0
    return Counter({hop: round(share * count) for hop, count in links.items()})
