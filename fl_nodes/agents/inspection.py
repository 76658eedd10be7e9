"""What a consumer can measure for itself of its winners' updates, under `market.verify`."""

import copy
import math
from collections.abc import Collection, Hashable, Mapping, Sequence

import numpy as np

from bidding.reverse.messages import Bid
from bidding.reverse.verification import Evidence
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.mean import KeptApart
from fl_nodes.base_workload import BaseWorkload

# A larger claim is held to the work of this many samples, so no claim can exhaust the consumer.
_MOST_SAMPLES = 5_000


def inspect(
    workload: BaseWorkload,
    round: int,
    weights: Weights,
    bids: Sequence[Bid],
    updates: Mapping[str, Weights],
) -> list[Evidence]:
    """Return the evidence on each bid. `weights` is the global model that its winner was given."""
    codec = workload.codec
    sent = codec.unpack(*codec.pack(weights))
    batch_size = workload.task.batch_size
    expected: dict[Hashable, float] = {}
    evidence = []
    for bid in bids:
        update = updates[bid.owner]
        samples = min(bid.samples, _MOST_SAMPLES)
        # In whole batches, so that claims of about one size share a reference update.
        if samples > batch_size:
            samples -= samples % batch_size
        work = workload.work_of(bid), samples
        if work not in expected:
            reference = workload.reference_update(bid, round, sent, samples)
            expected[work] = _length(reference[: workload.trainable])
        length = _length(update[: workload.trainable])  # as statistics would dominate it
        evidence.append(Evidence(workload.quality(sent + update), length, expected[work]))
    return evidence


def among(updates: KeptApart, accepted: Collection[str]) -> KeptApart:
    """Return the average of these owners alone."""
    kept = copy.copy(updates)
    kept.samples = {owner: updates.samples[owner] for owner in accepted}
    kept.factors = {owner: updates.factors[owner] for owner in accepted}
    return kept


def _length(update: Weights) -> float:
    return math.sqrt(np.square(update, dtype=float).sum())  # BLAS would round by its thread count
