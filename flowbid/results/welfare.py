"""Who gained what from a run, after any warm-up: the whole market, and each group of owners."""

from collections import Counter, defaultdict

from bidding import welfare
from flowbid.results import Results
from flowbid_core.events import OwnerSettled


def of_market(results: Results) -> dict[str, float | None]:
    books = [settled for round in results.scored for settled in round.owners]
    consumers = sum(results.market.utility_of(name) for name in results.started.consumers)
    owners = sum((settled.profit for settled in books), 0.0)
    provider = sum((settled.provider_utility for settled in books), 0.0)
    wins, paid = Counter[str](), defaultdict[str, float](float)
    for settled in books:
        wins[settled.owner] += 1 if settled.won else 0
        paid[settled.owner] += settled.payment
    return {
        "consumer_utility": consumers,
        "owner_utility": owners,
        "provider_utility": provider,
        "social_welfare": welfare.social_welfare(consumers, owners, provider),
        "fairness_of_wins": welfare.fairness(wins.values()),
        "fairness_of_pay": welfare.fairness(paid.values()),
    }


def of_groups(results: Results) -> dict[str, dict[str, float]]:
    """Return each group's number of owners, and the mean over them of each one's totals."""
    groups: defaultdict[str, list[OwnerSettled]] = defaultdict(list)
    for round in results.scored:
        for settled in round.owners:
            groups[settled.group].append(settled)
    caught = Counter(owner for part in results.parts for owner in part.hiring.caught)
    return {label: _of_group(books, caught) for label, books in groups.items()}


def _of_group(books: list[OwnerSettled], caught: Counter[str]) -> dict[str, float]:
    owners = {settled.owner for settled in books}
    totals = {
        "wins": sum(settled.won for settled in books),
        "caught": sum(caught[owner] for owner in owners),
        "paid": sum(settled.payment for settled in books),
        "profit": sum(settled.profit for settled in books),
    }
    return {"owners": len(owners)} | {name: total / len(owners) for name, total in totals.items()}
