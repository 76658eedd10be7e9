"""The auctioneer of the reverse market: stage II, and the books of stage III.

At any moment it awaits one kind of message, for one round, from a known set of hosts, once
each. Anything else is refused, so nobody bids twice and no payment is booked twice. It acts only
when the whole set has answered or is absent, so the order of arrival changes nothing.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from msgspec.structs import replace

from bidding.market import AuctioneerAction, AuctionSetup, Closed, Connect, Missed
from bidding.quality.refits import Refits
from bidding.reverse.contracts import Contract, Contracts
from bidding.reverse.events import AuctionCleared, RoundsSet
from bidding.reverse.mechanism import Clearing
from bidding.reverse.messages import Answer, Bid, Call, Outcome, Outcomes, Requirements, Winners
from bidding.reverse.settings import MECHANISM, ReverseSettings
from bidding.reverse.signals import Signals, signals_of
from bidding.reverse.tender import Tender
from flowbid_core.agents import Action, Received, Send
from flowbid_core.errors import RunError
from flowbid_core.events import PaymentsBooked
from flowbid_core.messages import AUCTIONEER, Join, Receipt, Result
from flowbid_core.replies import PendingReplies
from flowbid_core.seeds import derive


class ReverseAuctioneer:
    REBUILT = ("_market", "_marginal", "_reach", "_owners")

    _requirements: Requirements
    _context: Tender
    _cleared: AuctionCleared
    _closed: Closed

    def __init__(self, market: ReverseSettings, setup: AuctionSetup) -> None:
        (consumer,) = market.consumers
        self._market = market
        self._mechanism = MECHANISM.create(market.mechanism, derive(setup.seed, "mechanism"))
        self._budget = market.new_budget()
        target = market.target_quality
        self._refits = Refits(target, market.give_up_after) if target else None
        self._marginal = setup.marginal_bytes
        self._reach = setup.reach
        self._label_mixes: dict[str, tuple[float, ...]] = {}
        self._surcharged = False
        self._seed = setup.seed
        self._consumer = consumer
        self._owners = setup.owners
        self.awaited = PendingReplies(Requirements, 1, [consumer])
        self._absent: Set[str] = frozenset()
        self._left: Set[str] = frozenset()
        self._called: Sequence[str] = ()
        self._bids: dict[str, Bid] = {}
        self._contracts = Contracts()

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
            yield from self._settle(message)
        else:
            if isinstance(message, Answer) and message.bid:
                self._bids[received.sender] = message.bid
                self._label_mixes[received.sender] = message.label_mix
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
            case Outcomes(round, outcomes, _, working) if self.awaited.kind is Outcomes:
                # Only with slots may a winner never begin.
                since = round if self._requirements.slots else round + 1
                if not self._contracts.fit(outcomes, working, since):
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
            self._label_mixes = {}
            self._called = ()
            yield from self._context.take_logged()
            yield self._closed

    def _call(self, requirements: Requirements) -> Iterator[AuctioneerAction]:
        round = requirements.round
        self._requirements = requirements
        away = {*self._absent, *self._left, *self._contracts.open}
        self._called = [owner for owner in self._owners if owner not in away]
        surcharges = self._surcharges if self._market.network_weight else None
        budget = self._available()
        self._context = Tender(self._seed, AUCTIONEER, round, surcharges=surcharges, budget=budget)
        rules = self._figures("rule", self._ask("announce", Mapping))
        self.awaited = PendingReplies(Answer, round, self._called)
        call = Call(round, self._consumer, replace(requirements, working=()), rules)
        yield from (Send(owner, call) for owner in self._called)
        yield from self._go_on()

    def _clear(self, round: int) -> Iterator[AuctioneerAction]:
        bids = tuple(self._bids[owner] for owner in self._owners if owner in self._bids)
        requirements = self._requirements
        if requirements.slots:  # so that a mechanism that counts only samples hires enough
            largest = heapq.nlargest(requirements.owners, (bid.samples for bid in bids))
            requirements = replace(requirements, samples=sum(largest))
        self._context.signals = self._signals
        clearing = self._ask("clear", Clearing, bids, requirements)
        winners = tuple(map(str, clearing.winners))
        if winners and self._context.surcharges and not self._surcharged:
            raise self._fault("ignored market.network_weight, which context.best_first applies,")
        self._require_among(self._bids, winners, "chose {!r}, who made no bid")
        self._require_among(self._bids, clearing.scores, "scored {!r}, who made no bid")
        if len(set(winners)) < len(winners):
            raise self._fault("chose an owner twice")
        scores = self._figures("score for", clearing.scores)
        if requirements.slots:
            winners = winners[: requirements.owners]
        won = tuple(self._bids[owner] for owner in winners)
        self._contracts.add(Contract(bid, round, self._highest_payment(bid)) for bid in won)
        self.awaited = PendingReplies(Outcomes, round, [self._consumer])
        required = self._requirements.samples
        self._cleared = AuctionCleared(round, self._consumer, required, bids, scores, winners)
        yield self._cleared
        hired = {self._consumer: tuple(self._contracts.open)}
        yield Connect(round, requirements.task, hired, requirements.slots)
        yield Send(self._consumer, Winners(round, won))

    def _highest_payment(self, bid: Bid) -> float:
        ask = getattr(self._mechanism, "highest_payment", None)
        return float(ask(bid)) if ask else bid.price

    def _signals(self, bid: Bid) -> Signals:
        reach = self._reach(self._consumer, bid.owner, self._requirements.task)
        return signals_of(bid, self._requirements, reach, self._label_mixes.get(bid.owner, ()))

    def _surcharges(self, hired: Sequence[str]) -> dict[str, float]:
        self._surcharged = True
        added = self._marginal(hired, self._requirements.task.model_bytes)
        return {owner: self._market.network_weight * count / 1e6 for owner, count in added.items()}

    def _set_rounds(self, round: int, quality: float | None) -> Iterator[Action]:
        if self._refits and quality is not None and (fit := self._refits.refit(quality)):
            yield RoundsSet(
                round, self._consumer, fit.target, fit.rounds, fit.ceiling, fit.given_up
            )

    def _settle(self, ended: Outcomes) -> Iterator[AuctioneerAction]:
        round, outcomes = ended.round, ended.outcomes
        closed = self._contracts.close(ended.working)
        payments = self._payments(outcomes, closed)
        begun = tuple(w for w in self._cleared.winners if w in payments or w in ended.working)
        if begun != self._cleared.winners:  # no slot came free for the others
            yield replace(self._cleared, winners=begun)
        self._closed = self._account_of(ended)
        told = [owner for owner in self._called if owner not in self._contracts.open]
        told += [owner for owner in payments if closed[owner].round < round]
        self.awaited = PendingReplies(Receipt, round, told)
        self.awaited.excuse(self._absent)
        is_idle = not outcomes and not ended.working
        spent = bool(self._bids) and is_idle and self._budget.low
        yield PaymentsBooked(round, self._consumer, payments, spent)
        accepted = {outcome.bid.owner for outcome in outcomes if outcome.accepted}
        for owner in told:
            result = Result(round, owner in payments, owner in accepted, payments.get(owner, 0.0))
            if owner in payments and closed[owner].round < round:
                result = replace(result, hired_in=closed[owner].round)
            yield Send(owner, result)
        yield Missed([o.bid.owner for o in outcomes if not o.delivered and not o.late])
        yield from self._go_on()

    def _payments(
        self, outcomes: Sequence[Outcome], contracts: Mapping[str, Contract]
    ) -> dict[str, float]:
        """Book what the mechanism pays for delivered work, and what the market pays for late."""
        left = self._available()
        late = {}
        for owner in (outcome.bid.owner for outcome in outcomes if outcome.late):
            bid, _, reserved = contracts[owner]
            late[owner] = min(self._market.late_pay * min(bid.price, reserved), left)
            left -= late[owner]
        self._context.budget = left
        offered = self._figures("payment to", self._ask("settle", Mapping, outcomes))
        payments = {o.bid.owner: offered.get(o.bid.owner, 0.0) for o in outcomes}
        self._require_among(payments, offered, "paid {!r}, who did not win")
        if min(payments.values(), default=0) < 0:
            raise self._fault("made a negative payment")
        for outcome in outcomes:
            if not outcome.delivered:  # whatever a mechanism says
                payments[outcome.bid.owner] = late.get(outcome.bid.owner, 0.0)
            elif self._market.pay_by_weight:
                payments[outcome.bid.owner] *= min(outcome.weight, 1.0)
        if not self._budget.covers(payments):
            total, left = sum(payments.values()), self._budget.left
            raise self._fault(f"would pay {total:,.2f}, with {left:,.2f} left of market.budget,")
        return self._budget.pay(payments)

    def _available(self) -> float:
        return max(self._budget.left - self._contracts.reserved, 0.0)

    def _account_of(self, ended: Outcomes) -> Closed:
        """Say who has uploaded, for the prediction of the round's cost."""
        uploading = ended.uploading
        rejected_upload = self._market.verify or uploading is not None
        outcomes = {outcome.bid.owner: outcome for outcome in ended.outcomes}
        uploaded = [
            n for n, o in outcomes.items() if o.accepted or (o.delivered and rejected_upload)
        ]
        cut_short = None
        if uploading is not None:
            cut_short = {n: (outcomes[n].seconds or 0.0, up) for n, up in uploading.items()}
        return Closed(ended.round, {self._consumer: tuple(uploaded)}, cut_short)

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
