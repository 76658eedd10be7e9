"""Building every host's agent from the scenario, the same way for both backends."""

import dataclasses
from collections.abc import Mapping

from bidding.costs import draw_costs
from bidding.forward.settings import ForwardSettings
from bidding.reverse.settings import STRATEGY, ReverseSettings
from bidding.settings import MarketSettings
from fl_nodes.agents.behaviour import OwnerBehaviour
from fl_nodes.agents.forward_consumer import ForwardConsumer
from fl_nodes.agents.owner import Owner
from fl_nodes.agents.pacing import Pacing
from fl_nodes.agents.reverse_consumer import ReverseConsumer
from fl_nodes.population import roster
from fl_nodes.population.groups import Population
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.workload import Workload
from flowbid_core import seeds, state
from flowbid_core.agents import Agent
from flowbid_core.errors import InputError
from flowbid_core.session import ReconnectingAgent


class AgentFactory:
    """Creating one loads the data. `cores` has the hosts' CPU limits."""

    def __init__(
        self,
        seed: int,
        data: DataSettings,
        training: TrainingSettings,
        market: MarketSettings,
        population: Population | None,
        pacing: Pacing,
        cores: Mapping[str, float],
    ) -> None:
        self._pacing = pacing
        self._cores = cores
        self._training = training
        self._market = market
        self._members = members = roster.enrol(population, data.owners, seed)
        self.workload = Workload(seed, data, training, tuple(members), roster.holdings(members))
        self.names = *market.consumers, *members

    def agent(self, name: str, kept: bytes | None = None) -> Agent:
        """Return a new agent, which goes on from the state that was `kept` if there is one."""
        agent = self._owner(name) if name in self._members else self._consumer(name)
        if kept:
            try:
                state.load(agent, kept)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return ReconnectingAgent(agent)

    def behaviour(self, owner: str) -> OwnerBehaviour:
        return OwnerBehaviour(owner, self._members[owner].group, self.workload)

    def _consumer(self, name: str) -> Agent:
        market, training = self._market, self._training
        if isinstance(market, ForwardSettings):
            return ForwardConsumer(name, market, training, self.workload, len(self._members))
        return ReverseConsumer(name, market, training, self.workload)

    def _owner(self, name: str) -> Agent:
        member, market, workload = self._members[name], self._market, self.workload
        size = workload.listing(name).samples, workload.bits_per_sample
        costs = draw_costs(member.costs(market.costs), workload.seed, name, *size)
        costs = dataclasses.replace(costs, cores=min(self._cores.get(name, 1.0), 1.0))
        strategy = None
        if isinstance(market, ReverseSettings):
            seed = seeds.derive(workload.seed, "strategy", name)
            strategy = STRATEGY.create(member.group.strategy or market.strategy, seed)
        return Owner(name, costs, workload, strategy, self.behaviour(name), self._pacing)
