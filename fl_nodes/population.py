"""Building every host's agent from the scenario, the same way for both backends."""

from collections.abc import Sequence

from bidding.costs import draw_costs
from bidding.forward.settings import ForwardSettings
from bidding.reverse.settings import STRATEGY
from bidding.settings import MarketSettings
from fl_nodes.datasets import BITS_PER_SAMPLE
from fl_nodes.forward_consumer import ForwardConsumer
from fl_nodes.owner import Owner
from fl_nodes.reverse_consumer import ReverseConsumer
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.workload import Workload
from flowbid_core.agents import Agent


def populate(
    seed: int,
    data: DataSettings,
    training: TrainingSettings,
    market: MarketSettings,
    owners: Sequence[str],
) -> dict[str, Agent]:
    workload = Workload(seed, data, training, owners)
    agents: dict[str, Agent] = {}
    for name in market.consumers:
        if isinstance(market, ForwardSettings):
            stages = market.stages(training.rounds)
            agents[name] = ForwardConsumer(name, market, stages, workload, len(owners))
        else:
            agents[name] = ReverseConsumer(name, market, workload)
    for name in owners:
        costs = draw_costs(market.costs, seed, name, data.samples_of(seed, name), BITS_PER_SAMPLE)
        strategy = None if isinstance(market, ForwardSettings) else STRATEGY.create(market.strategy)
        agents[name] = Owner(name, costs, workload, strategy)
    return agents
