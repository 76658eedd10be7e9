"""The winners that have not been paid yet, and what the budget holds back for them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from bidding.reverse.messages import Bid, Outcome


class Contract(NamedTuple):
    """`reserved` is the most that the winner may be paid."""

    bid: Bid
    round: int
    reserved: float


class Contracts:
    """A contract is opened by an auction and closed by a payment, once each."""

    def __init__(self) -> None:
        self.open: dict[str, Contract] = {}

    @property
    def reserved(self) -> float:
        return sum(contract.reserved for contract in self.open.values())

    def add(self, contracts: Iterable[Contract]) -> None:
        self.open |= {contract.bid.owner: contract for contract in contracts}

    def fit(self, outcomes: Sequence[Outcome], working: Collection[str], since: int) -> bool:
        """Whether these account for each contract once. Those from round `since` need not be."""
        named = [*(outcome.bid.owner for outcome in outcomes), *working]
        due = {owner for owner, contract in self.open.items() if contract.round < since}
        if len(set(named)) < len(named) or not due <= set(named) <= self.open.keys():
            return False
        return all(outcome.bid == self.open[outcome.bid.owner].bid for outcome in outcomes)

    def close(self, working: Collection[str]) -> dict[str, Contract]:
        """Remove and return all but the contracts of those who work on."""
        closed = self.open
        self.open = {owner: closed.pop(owner) for owner in working}
        return closed
