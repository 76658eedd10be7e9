"""Why a consumer's model never changed, if it never did."""

from collections import Counter
from collections.abc import Iterator

from flowbid.results import ConsumerRound, Results

_NOT_FINITE = "not finite"


def lines(results: Results) -> Iterator[str]:
    for consumer in results.started.consumers:
        if why := reason(results, consumer):
            yield f"{consumer}'s model was never trained: {why}."


def reason(results: Results, consumer: str) -> str | None:
    rounds = results.scored
    short = {
        round.number
        for round in rounds
        if any((i.kind, i.subject) == ("no_quorum", consumer) for i in round.incidents)
    }
    shares = [round.shares[consumer] for round in rounds]
    if not rounds or any(r.shares[consumer].accepted for r in rounds if r.number not in short):
        return None
    if any(share.hired for share in shares):
        return _none_accepted(results, shares)
    return _none_won(results, consumer) if results.started.forward else _none_hired(results, shares)


def _none_hired(results: Results, shares: list[ConsumerRound]) -> str:
    if prices := [bid.price for share in shares if share.auction for bid in share.auction.bids]:
        return (
            f"the mechanism hired none of the bids, of which the lowest was {min(prices):,.2f}; "
            "check market.budget, and the mechanism's reserve"
        )
    if not (costs := [books.cost for round in results.rounds for books in round.owners]):
        return "every owner was absent"
    return (
        f"no owner bid. A round costs them {min(costs):,.2f} to {max(costs):,.2f}, and the "
        "built-in strategies stay out if they expect a loss; raise the mechanism's "
        "reward_per_sample or reserve, or lower market.costs"
    )


def _none_won(results: Results, consumer: str) -> str:
    sales = [sale for round in results.scored if round.opened for sale in round.opened.sales]
    if bids := [sale.bids[consumer] for sale in sales if consumer in sale.bids]:
        return (
            f"it won no owner, with bids of at most {max(bids):,}; "
            "check market.budget and market.reserve"
        )
    faults = [fault.fault for fault in results.bidder_faults if fault.consumer == consumer]
    return f"it made no bid, as its bidder {faults[0]}" if faults else "no owner was put up"


def _none_accepted(results: Results, shares: list[ConsumerRound]) -> str:
    hired = {owner for share in shares for owner in share.hired}
    incidents = (i for round in results.scored for i in round.incidents)
    fates = Counter(
        f"dropped, as {i.detail}" for i in incidents if i.kind == "dropped" and i.subject in hired
    )
    outcomes = (o for share in shares if share.judged for o in share.judged.outcomes)
    fates.update(f"caught on {outcome.caught}" for outcome in outcomes if outcome.caught)
    fates["accepted, but too few for training.quorum"] = sum(share.accepted for share in shares)
    told = "; ".join(f"{count:,} {fate}" for fate, count in (+fates).most_common())
    hint = "; if training diverged, lower training.learning_rate" if _NOT_FINITE in told else ""
    return f"of {sum(len(share.hired) for share in shares):,} local models, {told}{hint}"
