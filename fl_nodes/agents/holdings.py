"""Recording what each owner really holds. That goes into the run's record, and in no message."""

from collections.abc import Callable, Iterator, Mapping

from fl_nodes.base_workload import BaseWorkload
from fl_nodes.population.roster import Member
from flowbid_core.agents import Action, Agent, Input
from flowbid_core.events import DataDealt
from flowbid_core.notices import Begin
from flowbid_core.session import ReconnectingAgent


def data_dealt(workload: BaseWorkload, members: Mapping[str, Member]) -> DataDealt:
    owners = {o: workload.owner_data(o, member.group.label or "") for o, member in members.items()}
    return DataDealt(workload.class_names, owners)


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
