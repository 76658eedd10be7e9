"""A scenario: everything that decides a run. Each package owns the section that it reads."""

import importlib.metadata
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from fl_nodes import pretrained
from fl_nodes.agents.pacing import Pacing
from fl_nodes.agents.scheduler import Scheduler
from fl_nodes.checks import check_workload
from fl_nodes.datasets import defaults
from fl_nodes.datasets.preparation import Preparation
from fl_nodes.population import roster
from fl_nodes.population.groups import Groups, Population
from fl_nodes.settings import DataSettings, TrainingSettings
from fl_nodes.specs import file_of, name_of
from fl_nodes.standalone import checks as standalone
from fl_nodes.training.trainers import default_learning_rate
from flowbid.faults import schedule
from flowbid.faults.settings import Fault
from flowbid.markets import MarketKind
from flowbid.markets.installed import DEFAULT, KINDS
from flowbid.scenario.market import AnyMarket
from flowbid.scenario.targets import resolve_targets
from flowbid_core.events import FORMAT, BackendName, Metric, RunStarted
from flowbid_core.messages import AUCTIONEER
from flowbid_core.settings import Section, Several
from flowbid_core.state.sharing import SharedState
from flowbid_core.transport.multicast import IN_FLIGHT_BYTES
from flowbid_core.units import Duration
from sdn_app.settings import ControllerConfig, NetworkSettings
from topology.network import Network
from topology.placement import place

if TYPE_CHECKING:
    from fl_nodes.agents.factory import AgentFactory

_LONGEST_TIMEOUT = 2e6  # what TCP's time-out option can hold
_QUEUED_BYTES = 2**20  # what an acknowledgement may wait behind
Timeout = Annotated[Duration, Field(ge=0.001, le=_LONGEST_TIMEOUT)]


class Timeouts(Section):
    startup: Timeout = Field(
        default=300.0, description="How long each stage of starting up may take, in Mininet."
    )
    reply: Timeout = Field(
        default=30.0,
        description="How long a connection or a switch may go without answering, in Mininet.",
    )
    round: Timeout = Field(
        default=3600.0, description="How long a round may really take, on either backend."
    )


class Scenario(Section):
    seed: Annotated[int, Field(ge=0, lt=2**63)] = Field(
        default=0, description="Decides placement, data, costs, training and plug-ins' randomness."
    )
    network: NetworkSettings = Field(
        default=NetworkSettings(),
        description="The network, and how models cross it. See docs/networks.md and "
        "docs/overlays.md.",
    )
    data: DataSettings = Field(
        default=DataSettings(),
        description="The data set, and each owner's part of it. See docs/data.md.",
    )
    population: Population | None = Field(
        default=None, description="Named groups of owners, or a CSV file. See docs/populations.md."
    )
    training: TrainingSettings = Field(
        default=TrainingSettings(),
        description="The model, and how it is trained. See docs/workloads.md#training.",
    )
    market: AnyMarket = Field(
        default=KINDS[DEFAULT].settings.model_validate({}),
        description="Who is hired, and what is paid. Each `kind` of market has its own keys.",
    )
    events: Annotated[Several[Fault], Field(max_length=10_000)] = Field(
        default=(),
        description="Faults. Each has a `round` and one key that says what happens. See "
        "docs/faults.md.",
    )
    targets: Several[float] | None = Field(
        default=None,
        description="Values of the task's metric, on the test set, whose cost the results give. "
        "They end no run. By default, accuracies from 0.5 to 0.95, or round values of another "
        "metric that the run passes. See docs/cost.md#targets.",
    )
    timeouts: Timeouts = Field(
        default=Timeouts(), description="A run fails if one of these times is exceeded."
    )

    _standalone_metric: Metric | None = None  # which `resolve` finds

    @property
    def has_dataset(self) -> bool:
        """False for a resolved scenario whose trainer brings its own data, model and metric."""
        return self._standalone_metric is None

    @property
    def metric(self) -> Metric:
        return self._standalone_metric or self.training.learning_task().metric

    @model_serializer(mode="wrap")
    def _save_what_is_used(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values: dict[str, Any] = dump(self)
        if not self.has_dataset:
            for section, keys in standalone.UNUSED.items():
                values[section] = {k: v for k, v in values[section].items() if k not in keys}
        return values


@dataclass(frozen=True)
class Experiment:
    """A scenario that is known to be feasible and leaves nothing implicit, and its network."""

    scenario: Scenario
    network: Network
    preparation: Preparation | None = None

    @property
    def market_kind(self) -> MarketKind:
        return KINDS[self.scenario.market.kind]

    @property
    def config(self) -> ControllerConfig:
        s = self.scenario
        return ControllerConfig(
            network=s.network,
            market=s.market,
            auctioneer=self.market_kind.auctioneer,
            rounds=s.training.rounds,
            deadline=s.training.deadline,
            seed=s.seed,
        )

    @property
    def folders(self) -> list[Path]:
        """Those from which owners draw a file."""
        groups = self.scenario.population
        assert not isinstance(groups, Path), "the population has been resolved"
        named = {path for group in (groups or {}).values() for path in (group.trace, group.online)}
        return sorted(path for path in named if isinstance(path, Path) and path.is_dir())

    @property
    def real_time(self) -> bool:
        """Whether time decides what happens, so that all modelled time must really pass."""
        return self.network.varies or not Scheduler(self.scenario.training.schedule).lockstep

    @property
    def reply_timeout(self) -> float:
        """`timeouts.reply`, and how long a question may wait in a queue behind a multicast."""
        s, ways = self.scenario, (w for link in self.network.links for w in (link.there, link.back))
        rates = [*(way.bandwidth for way in ways), *(fault.bandwidth for fault in s.events)]
        slowest = min(filter(None, rates), default=math.inf)
        queued = IN_FLIGHT_BYTES * len(self.network.consumers) if s.network.multicast else 0
        return min(s.timeouts.reply + math.floor(8 * queued / slowest), _LONGEST_TIMEOUT)

    @property
    def transfer_timeout(self) -> float:
        """That, and the longest that a trace may hold a connection's packets back."""
        multicast = IN_FLIGHT_BYTES * len(self.network.consumers) * self.scenario.network.multicast
        held = (trace.longest(8 * (_QUEUED_BYTES + multicast)) for trace in self.network.traces)
        return min(self.reply_timeout + math.ceil(max(held, default=0)), _LONGEST_TIMEOUT)

    def agent_factory(self) -> AgentFactory:
        """Import torch and load the data, to make the hosts' agents."""
        from fl_nodes.agents.factory import AgentFactory

        s = self.scenario
        last_faults: dict[int, float] = {}
        for fault in s.events:
            last_faults[fault.round] = max(fault.after, last_faults.get(fault.round, 0.0))
        cores = {name: host.cpu for name, host in self.network.hosts.items() if host.cpu}
        pacing = Pacing(s.training.deadline, last_faults, self.real_time)
        return AgentFactory(
            seed=s.seed,
            data=s.data,
            training=s.training,
            market=s.market,
            consumer=self.market_kind.load("consumer"),
            seller=self.market_kind.seller,
            population=s.population,
            pacing=pacing,
            cores=cores,
        )

    def shared_state(self) -> SharedState:
        """Return a watch on the plug-ins' own variables, for hosts that share this process."""
        s, market, training = self.scenario, self.scenario.market, self.scenario.training
        hosts = [[s.network.planner, *market.plugins_on(AUCTIONEER, None)]]
        for consumer in market.consumers:
            hosts.append(
                [
                    training.model,
                    training.aggregator,
                    training.schedule,
                    *market.plugins_on(consumer, None),
                ]
            )
        members = roster.enrol(s.population, s.data.owners, s.seed)
        # Any process of the training pool may run any trainer, even one that a lone owner has.
        trainers = {spec["use"]: spec for spec in roster.trainers(members).values()}.values()
        for owner, member in members.items():
            own = market.plugins_on(owner, member.group.strategy)
            hosts.append([training.model, training.trainer, *trainers, *own])
        return SharedState([*filter(None, map(file_of, specs))] for specs in hosts)

    def opening(self, backend: BackendName) -> RunStarted:
        """Return the first event of a run of this experiment, if that backend can run it."""
        market, training = self.scenario.market, self.scenario.training
        training.require_device(simulated=backend == "simulator")
        started = RunStarted(
            format=FORMAT,
            version=importlib.metadata.version("flowbid"),
            backend=backend,
            consumers=market.consumers,
            rounds=market.rounds(training.rounds),
            targets=self.scenario.targets,
            value=market.value,
            market=market.kind,
            real_time=self.real_time,
            metric=self.scenario.metric,
        )
        return market.describe(started)


def resolve(scenario: Scenario) -> Experiment:
    """Check what no section can check alone, fetching the data set if need be."""
    settings = scenario.network.resolve()
    population, data = roster.resolve(scenario.population, scenario.data, scenario.market)
    changes = {"network": settings, "population": population, "data": data}
    scenario = scenario.model_copy(update=changes)
    standalone.require_one_kind(scenario.training.trainer, population or {})
    if standalone.is_standalone(scenario.training.trainer):
        experiment, samples = _resolve_standalone(scenario, population or {})
    else:
        experiment, samples = _resolve_with_dataset(scenario)
    scenario, network = experiment.scenario, experiment.network
    training, market = scenario.training, scenario.market.resolve(samples)
    settings.refuse_if_summed("training.aggregator" if training.needs_updates_apart else None)
    settings.refuse_if_summed(market.needs_updates_apart)
    if not (scheduler := Scheduler(training.schedule)).lockstep:
        market.require_schedule(name_of(training.schedule), scheduler.concurrency is not None)
        settings.require_unicast(name_of(training.schedule))
    events = schedule.resolve(scenario.events, network, market.rounds(training.rounds))
    targets = resolve_targets(scenario.targets, scenario.metric)
    sections = {"market": market, "events": events, "targets": targets}
    return replace(experiment, scenario=scenario.model_copy(update=sections))


def _resolve_with_dataset(scenario: Scenario) -> tuple[Experiment, int]:
    """Resolve `data` and `training`, and place the owners. Also return all their samples."""
    seed = scenario.seed
    data, training = pretrained.resolve(scenario.data, scenario.training)
    dataset = data.resolve().load().encoded(training.learning_task().labels)
    data = defaults.with_owners(data, dataset).resolve()
    members = roster.enrol(scenario.population, data.owners, seed)
    network = _place(scenario, members)
    holdings = roster.holdings(members)
    data = defaults.with_sizes(data, dataset, seed, holdings)
    training, samples = check_workload(seed, dataset, data, training, network.owners, holdings)
    if any(default_learning_rate(t) != training.rate for t in roster.trainers(members).values()):
        # If none is given, it stays open, and each trainer takes its own.
        training = training.model_copy(update={"learning_rate": scenario.training.learning_rate})
    resolved = scenario.model_copy(update={"data": data, "training": training})
    return Experiment(resolved, network, Preparation.of(dataset)), samples


def _resolve_standalone(scenario: Scenario, groups: Groups) -> tuple[Experiment, int]:
    """The same for a trainer that has its own data. It is tried here, where it can download."""
    training = standalone.resolve(scenario.data, scenario.training, groups)
    members = roster.enrol(groups, scenario.data.owners, scenario.seed)
    network = _place(scenario, members)
    from fl_nodes.standalone.workload import StandaloneWorkload

    workload = StandaloneWorkload(scenario.seed, training, tuple(members), roster.trainers(members))
    resolved = scenario.model_copy(update={"training": training})
    resolved._standalone_metric = workload.metric
    return Experiment(resolved, network), sum(workload.listing(owner).samples for owner in members)


def _place(scenario: Scenario, members: Mapping[str, roster.Member]) -> Network:
    consumers, places = scenario.market.consumers, roster.places(members)
    devices = roster.devices(members)
    return place(scenario.network, consumers, len(members), scenario.seed, places, devices)
