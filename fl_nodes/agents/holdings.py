"""Recording what each owner really holds. That goes into the run's record, and in no message."""

from collections.abc import Callable, Iterator, Mapping

from fl_nodes.population.roster import Member
from fl_nodes.training.data import PartitionedData
from flowbid_core.agents import Action, Agent, Input
from flowbid_core.events import DataDealt, OwnerData
from flowbid_core.notices import Begin
from flowbid_core.session import ReconnectingAgent


def data_dealt(data: PartitionedData, members: Mapping[str, Member]) -> DataDealt:
    def of(owner: str) -> OwnerData:
        shard = data.shards[owner]
        classes, counts = data.true_classes(owner)
        return OwnerData(
            group=members[owner].group.label or "",
            client=shard.client,
            samples=len(shard.indices),
            noise=float(shard.noise),
            classes=classes,
            counts=counts,
        )

    return DataDealt(tuple(map(str, data.class_names)), {owner: of(owner) for owner in members})


class RecordingAgent(ReconnectingAgent):
    """One consumer's agent, of any market, which also yields that event as the first round begins.

    So the record has it once, whichever owners are away and wherever the run is resumed.
    """

    def __init__(self, agent: Agent, event: Callable[[], DataDealt]) -> None:
        super().__init__(agent)
        self._event = event

    def handle(self, happened: Input, now: float) -> Iterator[Action]:
        if happened == Begin(1):
            yield self._event()
        yield from super().handle(happened, now)
