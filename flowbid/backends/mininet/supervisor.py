"""Init's event loop: it passes reports on, and notices when any process ends."""

import contextlib
import os
import queue
import select
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn, get_args

from flowbid.backends.driver import Timeline
from flowbid_core.errors import RunError, blame
from flowbid_core.notices import Computing, Counted, Failed, Idle, Milestone, Notice
from flowbid_core.units import format_duration
from flowbid_core.wire import Channel
from topology.emulation import pidfd


class Supervisor:
    """Watches on a thread of its own, so that an exit is noticed even while the CLI waits."""

    def __init__(self, launcher: Channel[object], timeline: Timeline) -> None:
        self.launcher = launcher
        self.timeline = timeline
        self.computing: set[str] = set()
        self.idle_until = 0.0
        self.before_end: Callable[[], None] = lambda: None
        self._ending = threading.RLock()  # never released: the first thread to end decides how
        self._milestones = {kind: queue.SimpleQueue[Any]() for kind in get_args(Milestone)}
        self._epoll = select.epoll()  # which takes new sources while it waits
        self._handlers: dict[int, Callable[[], None]] = {}
        # The launcher says nothing more, so this is its end.
        self._follow(launcher.socket.fileno(), lambda: self.end(0))

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def open_channel(self) -> tuple[Channel[Notice], socket.socket]:
        """Return a channel whose reports are passed on, and its other end, for a child."""
        ours, theirs = socket.socketpair()
        channel = Channel[Notice](ours, Notice)
        self._follow(ours.fileno(), lambda: self._read(channel))
        return channel, theirs

    def watch(self, pid: int, ended: Callable[[int], object]) -> None:
        """Call `ended` with this child's exit status when it ends. It may raise RunError."""

        def exited() -> None:
            self._forget(child)
            os.close(child)
            self._drain()  # its last message names the cause better
            ended(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

        child = pidfd.open(pid)
        self._follow(child, exited)

    def wait_for[M: Milestone](self, kind: type[M], timeout: float, late: Callable[[], str]) -> M:
        """Return the next such milestone. If none comes in time, `late` says what went wrong."""
        try:
            milestone: M = self._milestones[kind].get(timeout=timeout)
        except queue.Empty:
            raise RunError(late()) from None
        return milestone

    def require[M: Milestone](self, kind: type[M], failure: str, timeout: float, key: str) -> M:
        """As `wait_for`, with an error that adds the time-out and its key to `failure`."""
        late = f"{failure} in {format_duration(timeout)} ({key})"
        return self.wait_for(kind, timeout, lambda: late)

    def pause_for[M: Milestone](self, kind: type[M], seconds: float) -> bool:
        """Wait so long, unless a milestone comes first, which is left for `wait_for`."""
        with contextlib.suppress(queue.Empty):
            self._milestones[kind].put(self._milestones[kind].get(timeout=max(seconds, 0)))
            return True
        return False

    def fail(self, error: BaseException) -> NoReturn:
        self._ending.acquire()
        with contextlib.suppress(OSError):
            self.launcher.send(Failed.of(blame("the sandbox", error)))
        self.end(1)

    def end(self, status: int) -> NoReturn:
        """Leave at once; the kernel then removes every other process and interface."""
        self._ending.acquire()
        try:
            sys.stdout.flush()
            self.before_end()
        finally:
            os._exit(status)

    def _follow(self, descriptor: int, handler: Callable[[], None]) -> None:
        self._handlers[descriptor] = handler
        self._epoll.register(descriptor, select.EPOLLIN)

    def _forget(self, descriptor: int) -> None:
        self._epoll.unregister(descriptor)
        del self._handlers[descriptor]

    def _watch(self) -> None:
        try:
            while True:
                self._dispatch(timeout=None)
        except BaseException as error:
            self.fail(error)

    def _dispatch(self, timeout: float | None) -> bool:
        """Serve one source, since serving it may drain the others."""
        ready = self._epoll.poll(timeout, maxevents=1)
        for descriptor, _ in ready:
            self._handlers[descriptor]()
        return bool(ready)

    def _drain(self) -> None:
        while self._dispatch(timeout=0):
            pass

    def _read(self, channel: Channel[Notice]) -> None:
        try:
            notice = channel.receive()
        except EOFError, ConnectionError:
            self._forget(channel.socket.fileno())  # `watch` will tell why
            channel.socket.close()
            return
        if isinstance(notice, Failed):
            raise notice.error()
        if isinstance(notice, Counted):
            self._drain()  # hosts report before they answer, so the whole round is waiting here
        if isinstance(notice, Computing) and notice.begun:
            self.computing.add(notice.host)
        elif isinstance(notice, Computing):
            self.computing.discard(notice.host)
        elif isinstance(notice, Idle):
            self.idle_until = time.monotonic() + notice.seconds
        elif isinstance(notice, Milestone):
            self._milestones[type(notice)].put(notice)
        else:
            self.timeline(notice)
