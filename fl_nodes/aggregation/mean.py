"""The mean of a round's updates, weighted by samples (McMahan et al., 2017).

Both kinds are given each accepted owner's samples and the peaks of its update, and answer with the
`factors` by which each owner is to turn its update into integers.
"""

from collections.abc import Collection, Mapping

import numpy as np

from fl_nodes.aggregation.aggregators import Aggregator, Combiner, Weights
from fl_nodes.aggregation.codec import Codec, Floats, Integers


class Summed:
    """All share one scale, so updates may be added anywhere, and only one total is ever held."""

    def __init__(
        self, codec: Codec, samples: Mapping[str, int], peaks: Mapping[str, Floats]
    ) -> None:
        all_samples = sum(samples.values())
        shares = {owner: count / all_samples for owner, count in samples.items()}
        largest_sums = (share * peaks[owner].astype(float) for owner, share in shares.items())
        self._codec = codec
        self._scales = codec.scales(sum(largest_sums, np.zeros(codec.blocks)))
        self._total = np.zeros(codec.size, codec.dtype)
        self.factors = {owner: share * self._scales for owner, share in shares.items()}

    def add(self, sender: str, start: int, integers: Integers) -> None:
        self._total[start : start + len(integers)] += integers

    def mean(self) -> Weights:
        return self._codec.decode(self._total, self._scales)


class KeptApart:
    """Collects each update on a scale of its own, for a consumer that must look at them.

    What it holds of one owner does not depend on who else took part.
    """

    def __init__(
        self, codec: Codec, samples: Mapping[str, int], peaks: Mapping[str, Floats]
    ) -> None:
        self._codec = codec
        self._arriving: dict[str, list[Integers]] = {owner: [] for owner in samples}
        self.samples = samples
        self.updates: dict[str, Weights] = {}
        self.factors = {owner: codec.scales(peaks[owner]) for owner in samples}

    def add(self, sender: str, start: int, integers: Integers) -> None:
        self._arriving[sender].append(integers)
        if start + len(integers) == self._codec.size:
            whole = np.concatenate(self._arriving.pop(sender))
            self.updates[sender] = self._codec.decode(whole, self.factors[sender])

    def mean(self) -> Weights:
        return self.applied(np.zeros(self._codec.size, np.float32), self.samples)

    def applied(self, weights: Weights, coalition: Collection[str]) -> Weights:
        """Return `weights` after these owners' mean update. It adds in one order, so it repeats."""
        owners = [owner for owner in self.samples if owner in coalition]
        all_samples = sum(self.samples[owner] for owner in owners)
        shares = (self.updates[o] * np.float32(self.samples[o] / all_samples) for o in owners)
        return sum(shares, weights)


Average = Summed | KeptApart


def next_weights(aggregator: Aggregator, weights: Weights, average: Average) -> Weights:
    if not average.factors:  # a step without updates would still move by its momentum
        return weights
    if isinstance(aggregator, Combiner):
        assert isinstance(average, KeptApart)
        updates = {owner: average.updates[owner] for owner in average.samples}  # in one order
        return aggregator.step(weights, aggregator.combine(updates, average.samples))
    return aggregator.step(weights, average.mean())
