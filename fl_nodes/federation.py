"""One round of federated training as a consumer sees it, in either market."""

from collections.abc import Callable, Collection, Iterator, Mapping

from fl_nodes.aggregation import Average
from fl_nodes.learner import Weights
from flowbid_core.agents import Action, HangUp, Received, Send
from flowbid_core.gathering import Gathering
from flowbid_core.messages import GlobalModel, Task, Trained, Update, Verdict

Judge = Callable[[Mapping[str, Trained]], Average]
"""Given every winner's report, returns an average whose `factors` name the accepted."""


class Federation:
    """Sends the model, hears the reports, gives verdicts, and sums the accepted updates."""

    average: Average

    def __init__(self, round: int, winners: Collection[str], judge: Judge) -> None:
        self.awaited = Gathering(Trained, round, winners)
        self.transfer_seconds = 0.0
        self._round = round
        self._winners = winners
        self._judge = judge
        self._trained: dict[str, Trained] = {}
        self._judged_at = 0.0

    @property
    def done(self) -> bool:
        return self.awaited.complete

    def start(self, weights: Weights, task: Task, now: float) -> Iterator[Action]:
        model = GlobalModel(self._round, task, weights.astype("<f4").tobytes(), now)
        yield from (Send(winner, model) for winner in self._winners)
        if not self._winners:
            self.average = self._judge({})

    def receive(self, received: Received, now: float) -> Iterator[Action]:
        """Take a message that `awaited` has admitted."""
        match received.message:
            case Trained() as trained:
                self._trained[received.sender] = trained
                if self.awaited.complete:
                    self.average, self._judged_at = self._judge(self._trained), now
                    factors = self.average.factors
                    self.awaited = Gathering(Update, self._round, factors)
                    for winner in self._winners:
                        yield Send(winner, Verdict(self._round, factors.get(winner)))
            case Update(_, integers):
                self.average.add(received.sender, integers)
                if self.done:
                    download = max(trained.download_seconds for trained in self._trained.values())
                    self.transfer_seconds = download + now - self._judged_at

    def hang_up(self) -> Iterator[Action]:
        yield from (HangUp(winner) for winner in self._winners)
