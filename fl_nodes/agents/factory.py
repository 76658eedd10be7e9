"""Building every host's agent from the scenario, the same way for both backends."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

from bidding.costs import draw_costs
from bidding.market import MarketSettings, OwnerProfile, Seller
from fl_nodes.agents.behaviour import OwnerBehaviour
from fl_nodes.agents.holdings import RecordingAgent, data_dealt
from fl_nodes.agents.owner import Owner
from fl_nodes.agents.owner_trainer import LocalTrainer, OwnerTrainer
from fl_nodes.agents.pacing import Pacing
from fl_nodes.base_workload import BaseWorkload
from fl_nodes.population import roster
from fl_nodes.population.groups import Population
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.standalone.checks import is_standalone
from fl_nodes.standalone.workload import StandaloneWorkload
from fl_nodes.workload import Workload
from flowbid_core import state
from flowbid_core.agents import Agent
from flowbid_core.errors import InputError
from flowbid_core.session import ReconnectingAgent

ConsumerClass = Callable[[str, Any, TrainingSettings, BaseWorkload, int], Agent]
"""A market's consumer, given its name, the market's settings, and last the number of owners."""


class AgentFactory:
    """Creating one loads the data. `cores` has the hosts' CPU limits."""

    def __init__(
        self,
        seed: int,
        data: DataSettings,
        training: TrainingSettings,
        market: MarketSettings,
        consumer: ConsumerClass,
        seller: type[Seller],
        population: Population | None,
        pacing: Pacing,
        cores: Mapping[str, float],
    ) -> None:
        self._pacing = pacing
        self._cores = cores
        self._training = training
        self._market = market
        self._consumer_class = consumer
        self._seller_class = seller
        self._members = members = roster.enrol(population, data.owners, seed)
        holdings, trainers = roster.holdings(members), roster.trainers(members)
        self.workload: BaseWorkload
        if is_standalone(training.trainer):
            self.workload = StandaloneWorkload(seed, training, tuple(members), trainers)
        else:
            self.workload = Workload(seed, data, training, tuple(members), holdings, trainers)
        self.trainer: Callable[[str], OwnerTrainer] = functools.partial(LocalTrainer, self.workload)
        self.names = *market.consumers, *members

    def agent(self, name: str, saved: bytes | None = None) -> ReconnectingAgent:
        """Return a new agent, which resumes from a `saved` state if there is one."""
        inner = self._owner(name) if name in self._members else self._consumer(name)
        dealt = functools.partial(data_dealt, self.workload, self._members)
        agent = RecordingAgent(inner, dealt) if name == self.names[0] else ReconnectingAgent(inner)
        self.restore(name, agent, saved)
        return agent

    def restore(self, name: str, agent: ReconnectingAgent, saved: bytes | None) -> None:
        if saved:
            try:
                state.load(agent.agent, saved)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def behaviour(self, owner: str) -> OwnerBehaviour:
        return OwnerBehaviour(owner, self._members[owner].group, self.workload, self.trainer(owner))

    def _consumer(self, name: str) -> Agent:
        owners = len(self._members)
        return self._consumer_class(name, self._market, self._training, self.workload, owners)

    def _owner(self, name: str) -> Agent:
        member, workload = self._members[name], self.workload
        samples, settings = workload.listing(name).samples, member.costs(self._market.costs)
        costs = draw_costs(settings, workload.seed, name, samples, workload.bits_per_sample)
        costs = dataclasses.replace(costs, cores=min(self._cores.get(name, 1.0), 1.0))
        behaviour = self.behaviour(name)
        profile = OwnerProfile(
            name=name,
            seed=workload.seed,
            listing=behaviour.listing(),
            costs=costs,
            task=workload.task,
            strategy=member.group.strategy,
        )
        seller = self._seller_class(self._market, profile)
        return Owner(seller, workload, behaviour, self._pacing)
