"""What an owner's training was worth to a consumer, in [0, 1].

Both measures are given `quality`: that of the session's fresh model on the validation set, with the
average of some owners' first updates applied.
"""

import functools
import itertools
import random
from collections.abc import Callable, Sequence

Quality = Callable[[frozenset[str]], float]

# Up to this many owners, the coalitions number no more than sampling would score.
_EXACT_UP_TO = 8
_PERMUTATIONS = 32


def gain(owners: Sequence[str], quality: Quality) -> dict[str, float]:
    """How much each owner's model, taken alone, beats the fresh one."""
    fresh = quality(frozenset())
    return {owner: max(0.0, quality(frozenset([owner])) - fresh) for owner in owners}


def shapley(owners: Sequence[str], quality: Quality, rng: random.Random) -> dict[str, float]:
    """Each owner's mean contribution over the orders of joining: all of them, or a sample."""
    orders: list[Sequence[str]]
    if len(owners) <= _EXACT_UP_TO:
        orders = list(itertools.permutations(owners))
    else:
        orders = [rng.sample(owners, len(owners)) for _ in range(_PERMUTATIONS // 2)]
        orders += [order[::-1] for order in orders]  # whoever came first also comes last
    quality = functools.cache(quality)
    totals = dict.fromkeys(owners, 0.0)
    for order in orders:
        joined: frozenset[str] = frozenset()
        for owner in order:
            before, joined = quality(joined), joined | {owner}
            totals[owner] += quality(joined) - before
    return {owner: max(0.0, total / len(orders)) for owner, total in totals.items()}
