"""The mechanism plug-in: who wins, and what they are paid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bidding.reverse.messages import Bid, Outcome, Requirements
from bidding.reverse.tender import Tender


@dataclass(frozen=True)
class Clearing:
    """The winning owners, best first. Scores are only for the record, and may be left out."""

    winners: Sequence[str]
    scores: Mapping[str, float] = field(default_factory=dict)


class Mechanism(Protocol):
    """One instance serves a whole run. Each round calls these three once, in this order.

    It may also have `check(context)`, which is called before the run, and raises InputError if it
    cannot work with that budget or those surcharges. While a winner works on into a later round,
    the budget holds back its price, or what the optional `highest_payment(bid)` returns.
    """

    def announce(self, context: Tender) -> Mapping[str, float]:
        """Return the rules that every owner is told before it bids."""

    def clear(self, bids: Sequence[Bid], requirements: Requirements, context: Tender) -> Clearing:
        """Choose the winners. Bids come in the order of their owners' numbers."""

    def settle(self, outcomes: Sequence[Outcome], context: Tender) -> Mapping[str, float]:
        """Return each winner's payment. One that is left out gets nothing."""
