"""The loop that drives one agent on real sockets, on a host or in the controller."""

import asyncio
import contextlib
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NoReturn

from flowbid_core.agents import (
    Agent,
    Compute,
    Computed,
    Disconnect,
    Input,
    Multicast,
    Send,
    Start,
    Wake,
    Woken,
)
from flowbid_core.errors import RunError, blame
from flowbid_core.events import Refused
from flowbid_core.notices import Checkpoint, Computing, Failed, HandedOver, Order
from flowbid_core.state import Outside
from flowbid_core.transport.peers import Transport
from flowbid_core.wire import Channel

STOPPED = 75
"""The exit status of a controller that was told to stop."""


@contextlib.contextmanager
def reporting_failure(name: str, channel: Channel[Order]) -> Iterator[None]:
    """End this process on any exception, having told the supervisor why."""
    try:
        yield
    except BaseException as error:
        fail(blame(name, error), channel)


def fail(error: RunError, supervisor: Channel[Order]) -> NoReturn:
    try:
        supervisor.send(Failed.of(error))
    finally:
        os._exit(1)


class Shell:
    """All but heavy work is done on one thread, so a message wakes its host once."""

    def __init__(self, name: str, transport: Transport, supervisor: Channel[Order]) -> None:
        self.free_memory: Callable[[], None] = lambda: None  # called after work and its round
        self._has_worked = False
        self._name = name
        self._transport = transport
        self._supervisor = supervisor
        self._loop = asyncio.new_event_loop()
        # Niceness is a thread's own: one host's training must not hold up another's transfer.
        self._worker = ThreadPoolExecutor(1, initializer=os.nice, initargs=(5,))

    def serve(self, agent: Agent, outside: Outside, listener: socket.socket) -> NoReturn:
        loop = self._loop
        supervisor = self._supervisor
        self._agent = agent
        self._outside = outside
        loop.set_exception_handler(
            lambda _, context: fail(blame(self._name, context["exception"]), supervisor)
        )
        loop.add_reader(supervisor.socket.fileno(), lambda: self._deliver(supervisor.receive()))
        self._transport.open(loop, listener, self._deliver)
        self._deliver(Start())
        loop.run_forever()
        raise RunError(f"{self._name}'s event loop was stopped")

    def post(self, happened: Input) -> None:
        """Pass the agent an input from another thread."""
        self._loop.call_soon_threadsafe(self._deliver, happened)

    def _deliver(self, happened: Input | Refused) -> None:
        if isinstance(happened, Refused):
            self._supervisor.send(happened)
            return
        for action in self._agent.handle(happened, time.monotonic()):
            sys.stdout.flush()  # what a plug-in printed; these processes never exit in order
            match action:
                case Send():
                    self._transport.send(action)
                case Multicast():
                    self._transport.multicast(action)
                case Wake(seconds, alarm):
                    self._loop.call_later(seconds, self._deliver, Woken(alarm))
                case Disconnect(peer):
                    self._transport.disconnect(peer)
                case Compute():
                    self._supervisor.send(Computing(self._name, begun=True))
                    self._worker.submit(action.run).add_done_callback(self._computed)
                case Checkpoint(host):
                    if outside := self._outside.dump():
                        self._supervisor.send(Checkpoint(Outside.key(host), outside))
                    self._supervisor.send(action)
                    if self._has_worked:
                        self._has_worked = False
                        self._loop.call_soon(self.free_memory)
                case HandedOver(state):
                    self._supervisor.send(HandedOver(state, self._outside.dump()))
                    os._exit(STOPPED)
                case _:
                    self._supervisor.send(action)

    def _computed(self, work: Future[Computed]) -> None:
        self._has_worked = True
        self._supervisor.send(Computing(self._name, begun=False))
        self._loop.call_soon_threadsafe(lambda: self._deliver(work.result()))
        self._loop.call_soon_threadsafe(self.free_memory)
