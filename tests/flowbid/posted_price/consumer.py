"""The toy market's consumer, which accepts every update."""

from fl_nodes.agents.federation import Federation
from fl_nodes.aggregation.mean import next_weights
from flowbid_core import state
from flowbid_core.agents import Computed, Received, Send, Start
from flowbid_core.messages import AUCTIONEER, Join
from flowbid_core.notices import Begin, Checkpoint, ModelFile
from posted_price import Chosen, Done, Wanted


class Consumer:
    REBUILT = ("_workload", "_federation")

    def __init__(self, name, settings, training, workload, owners):
        self._name = name
        self._workload = workload
        self._weights = workload.fresh(name)
        self._aggregator = workload.aggregator(name)
        self._federation = Federation(name, workload, training, self._accept, self._aggregate)

    def handle(self, happened, now):
        match happened:
            case Start():
                yield Send(AUCTIONEER, Join(0))
            case Begin(round):
                yield Send(AUCTIONEER, Wanted(round, self._workload.task))
            case Received(_, Chosen() as chosen):
                self._chosen = chosen
                yield from self._federation.start(self._weights, chosen.samples, False, now)
            case Computed(scored, cpu_seconds):
                self._weights = scored.weights
                yield from self._federation.close(scored.score, cpu_seconds)
                yield ModelFile(self._name, scored.file)
                yield Checkpoint(self._name, state.dump(self))
                yield Send(AUCTIONEER, Done(self._chosen.round, tuple(self._federation.delivered)))
            case _:
                yield from self._federation.handle(happened, now)

    def _accept(self, trained):
        return {owner: self._chosen.samples[owner] for owner in trained}

    def _aggregate(self):
        weights = next_weights(self._aggregator, self._weights, self._federation.average)
        return self._workload.score(weights)
