"""A forward market's training with no agents or network: the same arithmetic, in one process."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bidding.forward import utility
from bidding.forward.settings import Stage
from fl_nodes.aggregation import Average, KeptApart, encode
from fl_nodes.forward_consumer import average_for
from fl_nodes.learner import Weights
from fl_nodes.workload import Workload


def gains(workload: Workload, stage: Stage, owners: Sequence[str]) -> dict[str, float]:
    """Return the utility that whoever won each owner would measure, as this session opens."""
    updates = _train(workload, stage, workload.fresh(stage.session), owners)
    assert isinstance(updates, KeptApart)
    return utility.gain(owners, lambda coalition: workload.quality(updates.result(coalition)))


def accuracy(workload: Workload, stages: Sequence[Stage], owners: Sequence[str]) -> float:
    """Return the test accuracy that these owners reach over one session's rounds."""
    weights = workload.fresh(stages[0].session)
    for stage in stages:
        weights = _train(workload, stage, weights, owners).result()
    return workload.score(weights).score.accuracy


def _train(workload: Workload, stage: Stage, weights: Weights, owners: Sequence[str]) -> Average:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        trained = pool.map(lambda o: workload.train(o, stage.round, weights, workload.task), owners)
        changes = dict(zip(owners, trained, strict=True))
    samples = {owner: workload.listing(owner).samples for owner in owners}
    average = average_for(stage, weights, samples, {o: c.peak for o, c in changes.items()})
    for owner, change in changes.items():
        average.add(owner, encode(change.update, average.factors[owner]))
    return average
