"""Updates on their way up. They go in pieces, so a relay passes its sum on as it forms."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from fl_nodes.aggregation.codec import Integers
from flowbid_core.agents import Send
from flowbid_core.messages import Relay, Update, Verdict

_FIRST_PIECE = 14_000  # what TCP sends before any answer
_LAST_HOP_PIECE = 2**20  # the consumer passes nothing on, and holds one piece of each


class Arrivals:
    """How far each of some senders has got with a vector of `size` integers."""

    def __init__(self, senders: Iterable[str], size: int, dtype: np.dtype[np.generic]) -> None:
        self._reached = dict.fromkeys(senders, 0)
        self._size = size
        self._width = dtype.itemsize

    @property
    def complete(self) -> bool:
        return not self._reached

    @property
    def awaited(self) -> Collection[str]:
        return self._reached

    @property
    def common(self) -> int:
        """How many integers have come from everyone."""
        return min(self._reached.values(), default=self._size)

    def expects(self, sender: str, update: Update) -> bool:
        """Whether a piece is from an awaited sender, and is the next of that sender's."""
        return self._reached.get(sender) == update.start

    def admit(self, sender: str, update: Update) -> bool:
        """Count a piece, if it is expected and fits."""
        count, remainder = divmod(len(update.integers), self._width)
        stop = update.start + count
        if not self.expects(sender, update) or remainder or stop > self._size:
            return False
        self._reached[sender] = stop
        if stop == self._size:
            del self._reached[sender]
        return True


class Upload:
    """An accepted owner's integers, with its children's added, on their way to its parent."""

    def __init__(self, consumer: str, verdict: Verdict, own: Integers) -> None:
        self._relay = verdict.relay or Relay(consumer, _LAST_HOP_PIECE, pace=None)
        self.parent = self._relay.parent
        self.attempt = verdict.attempt
        self._round = verdict.round
        self._total = own
        self._children = Arrivals(verdict.children, len(own), own.dtype)
        self._sent = 0
        self._connected = not verdict.relay
        self._first_piece = _FIRST_PIECE if verdict.relay else _LAST_HOP_PIECE

    def awaits(self, child: str) -> bool:
        return child in self._children.awaited

    def add(self, child: str, update: Update) -> bool:
        """Take a child's piece, or return False."""
        if not self._children.admit(child, update):
            return False
        integers = np.frombuffer(update.integers, self._total.dtype)
        self._total[update.start : update.start + len(integers)] += integers
        return True

    def pass_on(self) -> Iterator[Send]:
        ready = self._children.common
        width = self._total.itemsize
        # An empty piece opens the connection while the children are still opening theirs.
        while self._sent < ready or not self._connected:
            self._connected = True
            start = self._sent
            # Pieces grow as TCP's window does.
            size = min(self._relay.piece_bytes, self._first_piece + start * width)
            self._sent = min(start + size // width, ready)
            piece = self._total[start : self._sent].data.cast("B")
            yield Send(
                self.parent, Update(self._round, start, piece, self.attempt), self._relay.pace
            )
        if self._sent == len(self._total):  # nothing can be added, so the memory may go
            self._total = np.empty(0, self._total.dtype)
