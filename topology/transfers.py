"""The queues of `topology.traffic`, from which a message can be taken back on its way."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from topology.network import Hop
from topology.traffic import Finish, Traffic


@dataclass(eq=False)
class Transfer:
    """`spans` has when it begins to leave on each of its links, and when it has left."""

    bits: float
    at: float
    spans: dict[Hop, tuple[float, float]] = field(default_factory=dict)

    @property
    def sent(self) -> float:
        return max((end for _, end in self.spans.values()), default=self.at)


class Transfers(Traffic):
    def __init__(self, finish: Finish) -> None:
        super().__init__(finish)
        self._queues: defaultdict[Hop, deque[Transfer]] = defaultdict(deque)

    def begin(self, hops: Iterable[Hop], framed: float, at: float) -> Transfer:
        """As `carry`, for a message that may be stopped."""
        transfer = Transfer(8 * framed, at)
        for hop in hops:
            queue = self._queues[hop]
            while queue and queue[0].spans[hop][1] <= at:
                queue.popleft()
            queue.append(transfer)
            self._book(transfer, hop, at)
        return transfer

    def stop(self, stopped: Collection[Transfer], now: float) -> None:
        """Free their links. What waited behind them moves up."""
        for hop in {hop for t in stopped for hop, (_, end) in t.spans.items() if end > now}:
            left = [t for t in self._queues[hop] if t not in stopped and t.spans[hop][1] > now]
            self._queues[hop] = deque(left)
            self._free_at[hop] = now
            for transfer in left:
                start, end = transfer.spans[hop]
                if start <= now:
                    self._free_at[hop] = end
                else:
                    self._book(transfer, hop, now)

    def _book(self, transfer: Transfer, hop: Hop, at: float) -> None:
        start = max(self._free_at[hop], at)
        self._free_at[hop] = self.finish(hop, start, transfer.bits)
        transfer.spans[hop] = start, self._free_at[hop]
