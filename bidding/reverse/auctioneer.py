"""The auctioneer of the reverse market: stage II, and the books of stage III.

At any moment it awaits one kind of message, for one round, from a known set of hosts, once
each. Anything else is refused, so nobody bids twice and no payment is booked twice. It acts only
when the whole set has answered or is absent, so the order of arrival changes nothing.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from bidding.market import AuctioneerAction, AuctionSetup, Closed, Connect, Missed
from bidding.quality.schedule import Schedule
from bidding.reverse.events import AuctionCleared, RoundsSet
from bidding.reverse.mechanism import Clearing
from bidding.reverse.messages import Answer, Bid, Call, Outcome, Outcomes, Requirements, Winners
from bidding.reverse.settings import MECHANISM, ReverseSettings
from bidding.reverse.tender import Tender
from flowbid_core.agents import Action, Received, Send
from flowbid_core.errors import RunError
from flowbid_core.events import PaymentsBooked
from flowbid_core.messages import AUCTIONEER, Join, Receipt, Result
from flowbid_core.replies import PendingReplies
from flowbid_core.seeds import derive


class ReverseAuctioneer:
    REBUILT = ("_market", "_marginal", "_owners")

    _requirements: Requirements
    _context: Tender

    def __init__(self, market: ReverseSettings, setup: AuctionSetup) -> None:
        (consumer,) = market.consumers
        self._market = market
        self._mechanism = MECHANISM.create(market.mechanism, derive(setup.seed, "mechanism"))
        self._budget = market.new_budget()
        target = market.target_quality
        self._schedule = Schedule(target, market.give_up_after) if target else None
        self._marginal = setup.marginal_bytes
        self._surcharged = False
        self._seed = setup.seed
        self._consumer = consumer
        self._owners = setup.owners
        self.awaited = PendingReplies(Requirements, 1, [consumer])
        self._absent: Set[str] = frozenset()
        self._left: Set[str] = frozenset()
        self._called: Sequence[str] = ()
        self._bids: dict[str, Bid] = {}
        self._winners: tuple[str, ...] = ()
        self._uploaded: tuple[str, ...] = ()

    def enrol(self, greeting: Received) -> bool:
        return isinstance(greeting.message, Join)

    def open(self) -> Iterator[AuctioneerAction]:
        return iter(())

    def receive(self, received: Received) -> Iterator[AuctioneerAction]:
        message = received.message
        if flaw := self._flaw(received):
            yield received.refused_by(AUCTIONEER, flaw)
        elif not self.awaited.admit(received):
            yield received.refused_by(AUCTIONEER)
        elif isinstance(message, Requirements):
            yield from self._call(message)
        elif isinstance(message, Outcomes):
            yield from self._set_rounds(message.round, message.quality)
            yield from self._settle(message.round, message.outcomes)
        else:
            if isinstance(message, Answer) and message.bid:
                self._bids[received.sender] = message.bid
            yield from self._go_on()

    def attend(self, absent: Set[str], left: Set[str]) -> Iterator[AuctioneerAction]:
        self._absent = absent
        self._left = left
        if self.awaited.kind is Answer:
            self._bids = {owner: bid for owner, bid in self._bids.items() if owner not in absent}
        if self.awaited.excuse(absent):
            yield from self._go_on()

    def _flaw(self, received: Received) -> str | None:
        match received.message:
            case Answer(_, Bid(owner)) if owner != received.sender:
                return f"bids in the name of {owner!r}"
            case Outcomes(_, outcomes) if self.awaited.kind is Outcomes:
                if [o.bid for o in outcomes] != [self._bids[owner] for owner in self._winners]:
                    return "are not those of the winning bids"
        return None

    def _go_on(self) -> Iterator[AuctioneerAction]:
        """Take the next step, if no owner is awaited any longer."""
        round = self.awaited.round
        if self.awaited.complete and self.awaited.kind is Answer:
            yield from self._clear(round)
        elif self.awaited.complete:
            self.awaited = PendingReplies(Requirements, round + 1, [self._consumer])
            self._bids = {}
            self._called = ()
            yield from self._context.take_logged()
            yield Closed(round, {self._consumer: self._uploaded})

    def _call(self, requirements: Requirements) -> Iterator[AuctioneerAction]:
        round = requirements.round
        self._requirements = requirements
        away = {*self._absent, *self._left}
        self._called = [owner for owner in self._owners if owner not in away]
        surcharges = self._surcharges if self._market.network_weight else None
        budget = self._budget.left
        self._context = Tender(self._seed, AUCTIONEER, round, surcharges=surcharges, budget=budget)
        rules = self._figures("rule", self._ask("announce", Mapping))
        self.awaited = PendingReplies(Answer, round, self._called)
        call = Call(round, self._consumer, requirements, rules)
        yield from (Send(owner, call) for owner in self._called)
        yield from self._go_on()

    def _clear(self, round: int) -> Iterator[AuctioneerAction]:
        bids = tuple(self._bids[owner] for owner in self._owners if owner in self._bids)
        clearing = self._ask("clear", Clearing, bids, self._requirements)
        winners = self._winners = tuple(map(str, clearing.winners))
        if winners and self._context.surcharges and not self._surcharged:
            raise self._fault("ignored market.network_weight, which context.best_first applies,")
        self._require_among(self._bids, winners, "chose {!r}, who made no bid")
        self._require_among(self._bids, clearing.scores, "scored {!r}, who made no bid")
        if len(set(winners)) < len(winners):
            raise self._fault("chose an owner twice")
        scores = self._figures("score for", clearing.scores)
        self.awaited = PendingReplies(Outcomes, round, [self._consumer])
        required = self._requirements.samples
        yield AuctionCleared(round, self._consumer, required, bids, scores, winners)
        yield Connect(round, self._requirements.task, {self._consumer: winners})
        yield Send(self._consumer, Winners(round, tuple(self._bids[owner] for owner in winners)))

    def _surcharges(self, hired: Sequence[str]) -> dict[str, float]:
        self._surcharged = True
        added = self._marginal(hired, self._requirements.task.model_bytes)
        return {owner: self._market.network_weight * count / 1e6 for owner, count in added.items()}

    def _set_rounds(self, round: int, quality: float | None) -> Iterator[Action]:
        if self._schedule and quality is not None and (fit := self._schedule.refit(quality)):
            yield RoundsSet(
                round, self._consumer, fit.target, fit.rounds, fit.ceiling, fit.given_up
            )

    def _settle(self, round: int, outcomes: Sequence[Outcome]) -> Iterator[AuctioneerAction]:
        offered = self._figures("payment to", self._ask("settle", Mapping, outcomes))
        payments = {winner: offered.get(winner, 0.0) for winner in self._winners}
        self._require_among(payments, offered, "paid {!r}, who did not win")
        if min(payments.values(), default=0) < 0:
            raise self._fault("made a negative payment")
        missed = [outcome.bid.owner for outcome in outcomes if not outcome.delivered]
        payments |= dict.fromkeys(missed, 0.0)  # whatever a mechanism says
        if not self._budget.covers(payments):
            total, left = sum(payments.values()), self._budget.left
            raise self._fault(f"would pay {total:,.2f}, with {left:,.2f} left of market.budget,")
        payments = self._budget.pay(payments)
        accepted = {outcome.bid.owner for outcome in outcomes if outcome.accepted}
        self._uploaded = tuple(
            o.bid.owner for o in outcomes if o.accepted or (o.delivered and self._market.verify)
        )
        self.awaited = PendingReplies(Receipt, round, self._called)
        self.awaited.excuse(self._absent)
        spent = bool(self._bids) and not self._winners and self._budget.low
        yield PaymentsBooked(round, self._consumer, payments, spent)
        for owner in self._called:
            result = Result(round, owner in payments, owner in accepted, payments.get(owner, 0.0))
            yield Send(owner, result)
        yield Missed(missed)
        yield from self._go_on()

    def _ask(self, method: str, kind: type, *arguments: object) -> Any:
        with self._context.seeded(method):
            answer = getattr(self._mechanism, method)(*arguments, self._context)
        if not isinstance(answer, kind):
            got = type(answer).__name__
            raise self._fault(f"returned {got} from {method}, not a {kind.__name__}")
        return answer

    def _figures(self, what: str, figures: Mapping[str, float]) -> dict[str, float]:
        for name, value in figures.items():
            if not math.isfinite(value):
                raise self._fault(f"gave {value} as the {what} {name}")
        return {str(name): float(value) for name, value in figures.items()}

    def _require_among(self, known: Mapping[str, object], names: Iterable[str], fault: str) -> None:
        for name in names:
            if name not in known:
                raise self._fault(fault.format(name))

    def _fault(self, what: str) -> RunError:
        name = type(self._mechanism).__name__
        return RunError(f"the mechanism {name} {what} in round {self._context.round}")
