"""A forward market's training with no agents or network: the same arithmetic, in one process."""

from collections.abc import Mapping, Sequence

from bidding.forward import utility
from bidding.forward.stage import Stage
from bidding.market import Offer
from fl_nodes.agents.behaviour import OwnerBehaviour
from fl_nodes.aggregation.aggregators import Combiner, Weights
from fl_nodes.aggregation.codec import can_travel, rounding_seed
from fl_nodes.aggregation.mean import Average, KeptApart, Summed, next_weights
from fl_nodes.base_workload import BaseWorkload
from flowbid_core import cores
from flowbid_core.events import Figures

Owners = Mapping[str, OwnerBehaviour]


def gains(workload: BaseWorkload, stage: Stage, owners: Owners) -> dict[str, float]:
    """Return the utility that whoever won each owner would measure, as this session opens.

    An owner whose update is not finite has none.
    """
    weights = workload.fresh(stage.session)
    updates = _train(workload, stage, weights, owners, apart=True)
    assert isinstance(updates, KeptApart)
    sound = list(updates.samples)
    return utility.gain(sound, lambda some: workload.quality(updates.applied(weights, some)))


def metrics(workload: BaseWorkload, stages: Sequence[Stage], owners: Owners) -> Figures:
    """Return the test set's metrics that these owners reach over one session's rounds."""
    weights, aggregator = workload.fresh(stages[0].session), workload.aggregator(stages[0].session)
    for stage in stages:
        apart = stage.opens_session or isinstance(aggregator, Combiner)
        weights = next_weights(aggregator, weights, _train(workload, stage, weights, owners, apart))
    return workload.score(weights).score.metrics


def _train(
    workload: BaseWorkload, stage: Stage, weights: Weights, owners: Owners, apart: bool
) -> Average:
    codec = workload.codec
    sent = codec.unpack(*codec.pack(weights))
    offer = Offer(workload.task)
    trained = cores.spread(lambda o: o.train(stage.round, sent, offer), [*owners.values()])
    results = dict(zip(owners, trained, strict=True))
    updates = {owner: r.update for owner, r in results.items() if can_travel(r.update)}
    samples = {o: results[o].samples or owners[o].listing().samples for o in updates}
    peaks = {owner: codec.peaks(update) for owner, update in updates.items()}
    average = (KeptApart if apart else Summed)(codec, samples, peaks)
    for owner, update in updates.items():
        seed = rounding_seed(workload.seed, owner, stage.round)
        average.add(owner, 0, codec.encode(update, average.factors[owner], seed))
    return average
