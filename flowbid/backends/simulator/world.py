"""Agents on virtual time: what is due to each, and how their messages cross the switches.

A message with no route is held until there is one, as TCP would hold it.
"""

import heapq
import itertools
import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from weakref import WeakValueDictionary

from msgspec import Struct

from flowbid.exiting import WORKING
from flowbid.signals import Overdue
from flowbid_core import cores, wire
from flowbid_core.agents import (
    Agent,
    Compute,
    Computed,
    Disconnect,
    Input,
    Multicast,
    Received,
    Send,
    Start,
    Wake,
    Woken,
)
from flowbid_core.errors import blame
from flowbid_core.messages import AUCTIONEER, Message, Update
from flowbid_core.notices import Idle, Notice
from sdn_app.simulated import SimulatedFabric

_Pending = Input | Future[Computed]
_Pair = tuple[str, str]

# Most threads wait for a process of the training pool, and one that is busy must not hold up all.
_THREADS_PER_CORE = 4


class _Due(Struct, order=True):
    """`crashes` counts those so far of its receiver and its sender. A further one cancels it."""

    at: float
    order: int
    name: str
    sender: str
    crashes: int
    pending: _Pending
    has_arrived: bool = False  # and only waits for its receiver, which is stalled


class World:
    def __init__(self, fabric: SimulatedFabric) -> None:
        self.agents: dict[str, Agent] = {}
        self.busy_at = 0.0  # when anything but an alarm was last due
        self._fabric = fabric
        self._threads = ThreadPoolExecutor(_THREADS_PER_CORE * cores.available())
        self._last_work: WeakValueDictionary[str, Future[Computed]] = WeakValueDictionary()
        self._order = itertools.count()
        self._due: list[_Due] = []
        self._crashes: defaultdict[str, int] = defaultdict(int)
        self._stalled: dict[str, float] = {}
        self._held: dict[_Pair, list[Message]] = {}
        self._last_on_way: dict[_Pair, _Due] = {}
        self._framed: tuple[Message, int, Message] | None = None

    @property
    def next_at(self) -> float:
        return self._due[0].at if self._due else math.inf

    def start(self, name: str, agent: Agent) -> None:
        self.agents[name] = agent
        self.tell(name, Start())

    def end(self, name: str) -> None:
        """Remove an agent, and all that is on its way to it or from it."""
        del self.agents[name]
        self._crashes[name] += 1
        self._stalled.pop(name, None)
        self._held = {pair: held for pair, held in self._held.items() if name not in pair}

    def stall(self, name: str, seconds: float) -> None:
        self._stalled[name] = max(self._stalled.get(name, 0.0), self._fabric.now + seconds)

    def tell(self, name: str, happened: Input) -> None:
        self._schedule(self._fabric.now, name, name, happened)

    def step(self) -> Iterator[Notice]:
        """Deliver the next input, and yield what its agent reports."""
        due = heapq.heappop(self._due)
        name = due.name
        self._fabric.now = due.at
        if self._last_on_way.get((due.sender, name)) is due:
            del self._last_on_way[due.sender, name]
        crashes = self._crashes[name] + self._crashes[due.sender]
        if name not in self.agents or due.crashes != crashes:
            return
        if due.at < self._stalled.get(name, 0.0):
            due.at = self._stalled[name]
            due.has_arrived = True
            heapq.heappush(self._due, due)
            return
        try:
            yield from self._deliver(name, due.pending)
        except Overdue:
            raise Overdue(*(_at_work() or [name])) from None
        except (Exception, SystemExit) as error:
            raise blame("the controller" if name == AUCTIONEER else name, error) from None
        if self._held and name == AUCTIONEER:  # which may have changed the rules
            self.release()

    def release(self) -> None:
        """Send what was held, wherever there is now a route."""
        for pair in [pair for pair in self._held if self._fabric.joins(*pair)]:
            for message in self._held.pop(pair):
                self._send(*pair, message)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _deliver(self, name: str, pending: _Pending) -> Iterator[Notice]:
        now = self._fabric.now
        if isinstance(pending, Received) and (running := self._last_work.get(name)):
            wait([running])  # or a late owner's checkpoint would depend on the real time of its job
        happened = pending.result() if isinstance(pending, Future) else pending
        for action in self.agents[name].handle(happened, now):
            match action:
                case Send(to, message):
                    self._send(name, to, message)
                case Multicast(members, message):
                    size, _ = self._through_the_wire(message)
                    arrivals = self._fabric.spread(name, size)
                    for member in members:
                        self._send(name, member, message, arrivals.get(member))
                case Wake(seconds, alarm):
                    self._schedule(now + seconds, name, name, Woken(alarm))
                case Compute():
                    work = self._threads.submit(_work, name, action)
                    self._last_work[name] = work
                    self._schedule(now + action.modelled_seconds, name, name, work)
                case Disconnect(peer):
                    self._disconnect(name, peer)
                case Idle(seconds):
                    self.busy_at = max(self.busy_at, now + seconds)
                case _:
                    yield action

    def _send(self, sender: str, to: str, message: Message, arrival: float | None = None) -> None:
        pair = sender, to
        size, copy = self._through_the_wire(message)
        if arrival is None and pair not in self._held:
            arrival = self._fabric.carry(sender, to, size)
        if arrival is None:
            self._held.setdefault(pair, []).append(message)
        else:  # in order, even if the route has changed
            if last := self._last_on_way.get(pair):
                arrival = max(arrival, last.at)
            self._last_on_way[pair] = self._schedule(arrival, to, sender, Received(sender, copy))

    def _disconnect(self, name: str, peer: str) -> None:
        """Nothing that is on its way between the two arrives, and others may then come sooner."""
        pairs = (name, peer), (peer, name)
        for pair in pairs:
            self._held.pop(pair, None)
        if [self._last_on_way.pop(pair, None) for pair in pairs] == [None, None]:
            return
        sooner = self._fabric.stop(name, peer)
        self._due = [d for d in self._due if d.has_arrived or (d.sender, d.name) not in pairs]
        for due in self._due:
            due.at = sooner.get(((due.sender, due.name), due.at), due.at)
        heapq.heapify(self._due)

    def _through_the_wire(self, message: Message) -> tuple[int, Message]:
        """Use the real encoding, so that both backends see the same sizes and values."""
        if isinstance(message, Update):  # large, and never a plug-in's, so it goes as it is
            return wire.size_of(message), message
        if not self._framed or self._framed[0] is not message:
            frame = wire.encode(message)
            self._framed = message, len(frame), wire.decode(wire.body_of(frame), Message)
        return self._framed[1:]

    def _schedule(self, at: float, name: str, sender: str, pending: _Pending) -> _Due:
        crashes = self._crashes[name] + self._crashes[sender]
        due = _Due(at, next(self._order), name, sender, crashes, pending)
        heapq.heappush(self._due, due)
        if not isinstance(pending, Woken):
            self.busy_at = max(self.busy_at, at, self._stalled.get(name, 0.0))
        return due


def _work(host: str, compute: Compute) -> Computed:
    thread = threading.current_thread()
    idle_name = thread.name
    thread.name = f"{WORKING}{host}"
    try:
        return compute.run()
    finally:
        thread.name = idle_name


def _at_work() -> list[str]:
    """Return the hosts whose work is running, and does not just wait for another's."""
    threads = (t for t in threading.enumerate() if not cores.is_waiting(t))
    return [t.name.removeprefix(WORKING) for t in threads if t.name.startswith(WORKING)]
