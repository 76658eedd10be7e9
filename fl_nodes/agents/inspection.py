"""What a consumer can measure for itself of its winners' updates, under `market.verify`."""

import copy
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from bidding.reverse.messages import Bid
from bidding.reverse.strategy import task_of
from bidding.reverse.verification import Evidence
from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.mean import KeptApart
from fl_nodes.workload import Workload
from flowbid_core.messages import Task

# A larger claim is held to the work of this many samples, so no claim can exhaust the consumer.
_MOST_SAMPLES = 5_000


def inspect(
    workload: Workload,
    round: int,
    weights: Weights,
    bids: Sequence[Bid],
    updates: Mapping[str, Weights],
) -> list[Evidence]:
    """Return the evidence on each bid. `weights` is the global model that its winner was given."""
    codec = workload.codec
    sent = codec.unpack(*codec.pack(weights))

    @functools.cache
    def expected_length(task: Task, samples: int) -> float:
        reference = workload.reference_update(round, sent, task, samples)
        return _length(reference[: workload.trainable])

    evidence = []
    for bid in bids:
        update = updates[bid.owner]
        task = task_of(bid, workload.task)
        samples = min(bid.samples, _MOST_SAMPLES)
        # In whole batches, so that claims of about one size share a reference update.
        if samples > task.batch_size:
            samples -= samples % task.batch_size
        expected = expected_length(task, samples)
        length = _length(update[: workload.trainable])  # as statistics would dominate it
        evidence.append(Evidence(workload.quality(sent + update), length, expected))
    return evidence


def among(updates: KeptApart, accepted: Mapping[str, int]) -> KeptApart:
    """Return the average of these owners alone, given their samples."""
    kept = copy.copy(updates)
    kept.samples = accepted
    kept.factors = {owner: updates.factors[owner] for owner in accepted}
    return kept


def _length(update: Weights) -> float:
    return math.sqrt(np.square(update, dtype=float).sum())  # BLAS would round by its thread count
