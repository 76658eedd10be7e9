"""The forward market from Python, with live rivals and cached utilities, but no network.

It sells the same owners at the same prices as `flowbid run` does on the same scenario.

    market = Market("forward", "market.budget=50", "seed=1")
    totals = market.play()              # every consumer bids by its own bidder

    request = market.reset(seat="c1")   # or bid for one of them yourself
    while request:
        step = market.step(my_policy(request))
        request = step.request
"""

import functools
import hashlib
import importlib.metadata
import json
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidding.bidders.bidder import Observation, Request
from bidding.bidders.history import History
from bidding.forward.auction import ForwardAuction, features_of
from bidding.forward.buyer import Buyer
from bidding.forward.events import BidderFaulted, Listed, Sale
from bidding.forward.settings import ForwardSettings
from bidding.forward.stage import Stage
from bidding.forward.totals import Totals
from fl_nodes import direct
from flowbid.scenario import loader
from flowbid.scenario.model import resolve
from flowbid.storage import cache, code
from flowbid_core import importing, randomness
from flowbid_core.errors import InputError, suggest
from flowbid_core.events import Figures
from flowbid_core.plugins import Context
from topology.routes import ShortestPaths


@dataclass(frozen=True)
class Step:
    """How your auction ended, the utility won (None if lost), and the next request, if any."""

    observation: Observation
    utility: float | None
    request: Request | None


class _Yours:
    amount = 0.0

    def bid(self, request: Request, context: Context) -> float:
        return self.amount


class Market:
    """A scenario's forward market. Overrides are written as for `--set`.

    `totals` has each consumer's results after the warm-up, `sales` each session's lots, and
    `faults` what went wrong with any bidder.
    """

    @randomness.preserved()
    def __init__(self, scenario: str | Path = "forward", *overrides: str) -> None:
        importing.forget_edited()
        experiment = resolve(loader.load(str(scenario), overrides))
        self._scenario = experiment.scenario
        network = experiment.network
        settings = self._scenario.market
        if not isinstance(settings, ForwardSettings) or settings.utility != "gain":
            raise InputError(
                "Market needs market.kind=forward and market.utility=gain, "
                "the one measure that does not depend on who else was won"
            )
        if self._scenario.events:
            raise InputError("events: Market has no network or hosts to break; use flowbid.run")
        if network.availabilities:
            raise InputError("population: Market has no clock for `online`; use flowbid.run")
        self._settings = settings
        self._stages = settings.stages(self._scenario.training.rounds)
        self._owners = network.owners
        factory = experiment.agent_factory()
        self._workload = factory.workload
        self._fingerprint = factory.workload.fingerprint()
        self._shared_state = experiment.shared_state
        self._behaviours = {owner: factory.behaviour(owner) for owner in self._owners}
        listings = {owner: behaviour.listing() for owner, behaviour in self._behaviours.items()}
        self._samples = {owner: listing.samples for owner, listing in listings.items()}
        paths = ShortestPaths(network)
        distances = {name: paths.distances(name, self._owners) for name in settings.consumers}
        self._features = features_of(Listed(listings, distances))
        self._utilities = functools.cache(self._load_utilities)
        self._yours = _Yours()
        self._buyers: dict[str, Buyer] = {}
        self._running: Generator[Request] | None = None
        self._heard: tuple[Observation, float | None]
        self.labels = {consumer: settings.label_of(consumer) for consumer in settings.consumers}
        self.totals: dict[str, Totals] = {}
        self.sales: dict[int, list[Sale]] = {}
        self.faults: list[BidderFaulted] = []

    @randomness.preserved()
    def play(self) -> dict[str, Totals]:
        """Run the whole market from the start, and return `totals`."""
        self._running = None
        next(self._auctions(seat=None), None)
        return self.totals

    @randomness.preserved()
    def reset(self, seat: str = "c1") -> Request:
        """Start over with you in place of one consumer's bidder; return your first request."""
        if seat not in self.labels:
            raise InputError(f"there is no consumer {seat}; {suggest(seat, self.labels)}")
        self._running = self._auctions(seat)
        return next(self._running)

    @randomness.preserved()
    def step(self, bid: float) -> Step:
        """Bid on the current request."""
        if not self._running:
            raise InputError("no auction is open; call reset() first")
        self._yours.amount = bid
        request = next(self._running, None)
        if request is None:
            self._running = None
        observation, utility = self._heard
        return Step(observation, utility, request)

    def history(self, consumer: str) -> History:
        """Return what a consumer has seen, the warm-up included."""
        return self._buyers[consumer].history

    @randomness.preserved()
    def metrics(self, consumer: str) -> Figures:
        """Train on the owners that a consumer won in the last session, and test the model."""
        session = max(self.sales)
        won = [sale.owner for sale in self.sales[session] if sale.winner == consumer]
        stages = [stage for stage in self._stages if stage.session == session]
        owners = {owner: self._behaviours[owner] for owner in won}
        return direct.metrics(self._workload, stages, owners)

    def accuracy(self, consumer: str) -> float | None:
        """Return the accuracy among `metrics`."""
        metrics = self.metrics(consumer)
        if "accuracy" not in metrics:
            raise InputError(f"this task has no accuracy; metrics() gives {', '.join(metrics)}")
        return metrics["accuracy"]

    def _auctions(self, seat: str | None) -> Generator[Request]:
        """Stand in for the network and the owners, and pause before each bid of `seat`."""
        settings, seed = self._settings, self._scenario.seed
        shared = self._shared_state()
        auction = ForwardAuction(settings, seed, self._owners)
        for name in self.labels:
            bidder: Any = self._yours if name == seat else settings.bidder_of(name, seed)
            self._buyers[name] = Buyer(name, settings, bidder, seed, len(self._owners))
        self.totals = {name: Totals(settings.value) for name in self.labels}
        self.sales = {}
        self.faults = []
        for stage in self._stages:
            if stage.opens_session:
                utilities = self._utilities(stage)
                yield from self._sell_lots(auction, stage, utilities, seat)
                shared.check()
            for name, buyer in self._buyers.items():
                delivered = [owner for owner in auction.held[name] if owner in utilities]
                auction.pay(stage, name, delivered)
                buyer.end_round(stage, delivered)

    def _sell_lots(
        self, auction: ForwardAuction, stage: Stage, utilities: dict[str, float], seat: str | None
    ) -> Generator[Request]:
        buyers = self._buyers
        auction.open(stage)
        self.sales[stage.session] = auction.sales
        for buyer in buyers.values():
            buyer.open(stage)
            buyer.fit()
        while owner := auction.lot:
            if seat and not stage.warmup:
                yield buyers[seat].request(dict(self._features[seat][owner]))
            sale = auction.sell({c: b.bid(self._features[c][owner]) for c, b in buyers.items()})
            heard = {name: buyer.hear(auction.last_paid(name)) for name, buyer in buyers.items()}
            if seat:
                self._heard = heard[seat], utilities.get(owner) if heard[seat].won else None
            if sale.winner and sale.price and owner in utilities and not stage.warmup:
                self.totals[sale.winner].add(sale.price, utilities[owner], self._samples[owner])
        for buyer in buyers.values():
            buyer.learn(utilities)
            self.faults += (e for e in buyer.take_events() if isinstance(e, BidderFaulted))

    def _load_utilities(self, stage: Stage) -> dict[str, float]:
        """Train every owner once for this session, unless the cache on disk has the answer."""
        versions = code.DIGEST, *map(importlib.metadata.version, ("numpy", "torch"))
        idle = [owner for owner, behaviour in self._behaviours.items() if not behaviour.works]
        recipe = versions, self._fingerprint, idle, stage.session, stage.round
        name = hashlib.sha256(repr(recipe).encode()).hexdigest()

        def measure() -> str:
            measured = direct.gains(self._workload, stage, self._behaviours)
            if self._workload.fingerprint() != self._fingerprint:  # some of it may have been run
                raise InputError("a plug-in's file has changed since this Market was made")
            if any(behaviour.has_remembered() for behaviour in self._behaviours.values()):
                raise InputError(
                    "training.trainer: it keeps state from round to round, and Market trains "
                    "every owner, won or not; use flowbid.run"
                )
            return json.dumps(measured)

        utilities: dict[str, float] = json.loads(cache.text(f"utilities/{name}.json", measure))
        return utilities
