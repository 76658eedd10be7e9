"""Building every host's agent from the scenario, the same way for both backends."""

from collections.abc import Sequence

from bidding.costs import draw_costs
from bidding.settings import STRATEGY, MarketSettings
from fl_nodes import datasets
from fl_nodes.consumer import Consumer
from fl_nodes.learner import Learner
from fl_nodes.owner import Owner
from fl_nodes.partition import partition
from fl_nodes.settings import DataSettings, TrainingSettings
from flowbid_core import seeds
from flowbid_core.agents import Agent
from flowbid_core.messages import Task


def populate(
    seed: int,
    data: DataSettings,
    training: TrainingSettings,
    market: MarketSettings,
    consumer: str,
    owners: Sequence[str],
) -> dict[str, Agent]:
    """Load the data once and return the agents by name. No thread starts, so a fork may follow."""
    folder = datasets.locate(data.path)
    validation, shards = partition(datasets.load(folder, "train"), data, seed, owners)
    learner = Learner(training.model, seeds.derive(seed, "model", consumer))
    task = Task(
        training.model,
        learner.initial.nbytes,
        training.epochs,
        training.batch_size,
        training.learning_rate,
    )
    test = datasets.load(folder, "t10k")
    agents: dict[str, Agent] = {
        consumer: Consumer(consumer, market, task, learner, validation, test)
    }
    for name, shard in shards.items():
        costs = draw_costs(market.costs, seed, name, len(shard.labels), datasets.BITS_PER_SAMPLE)
        strategy = STRATEGY.create(market.strategy)
        agents[name] = Owner(name, seed, strategy, costs, learner, shard, validation)
    return agents
