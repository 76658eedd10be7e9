"""Forks of the simulator's process that train for its threads, and so spare them Python's lock.

A twin only ever saves time. It gives the bits that the thread would, and the thread does a job
itself if no twin is free or one fails, and so meets any error at first hand.
"""

import contextlib
import gc
import mmap
import os
import select
import signal
import socket
import threading
from collections.abc import Callable
from typing import NoReturn

import numpy as np
from msgspec import Struct

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.training.learner import Local
from flowbid_core import cores, forking
from flowbid_core.messages import Task
from flowbid_core.wire import Channel

_MOST = 7  # as each fork adds to every run's start


class Job(Struct, frozen=True):
    owner: str
    round: int
    task: Task
    scored: bool


class _Done(Struct, frozen=True):
    quality: float | None
    cpu_seconds: float


Work = Callable[[Job, Weights], Local]


class Twins:
    def __init__(self) -> None:
        self._all: list[_Twin] = []
        self._free: list[_Twin] = []

    def fork(self, work: Work, size: int) -> None:
        """Start one for each further core, to do `work` on `size` weights."""
        if forking.is_safe():
            with contextlib.suppress(OSError):  # at a limit on processes or memory
                for _ in range(min(cores.available() - 1, _MOST)):
                    self._all.append(_Twin(work, size))
            self._free = [*self._all]

    def do(self, job: Job, weights: Weights) -> Local | None:
        """Return None if no twin has done it."""
        try:
            twin = self._free.pop()
            local = twin.do(job, weights)
        except IndexError, EOFError, OSError:
            return None
        self._free.append(twin)
        return local

    def close(self) -> None:
        while self._all:
            self._all.pop().end()


class _Twin:
    def __init__(self, work: Work, size: int) -> None:
        self._shared = np.frombuffer(mmap.mmap(-1, 4 * size), np.float32)
        ours, theirs = socket.socketpair()
        self._channel: Channel[_Done] = Channel(ours, _Done)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:  # in the twin they stay blocked, as Ctrl-C is the parent's to handle
            self._pid = os.fork() or self._serve(work, theirs)
        except OSError:
            ours.close()
            raise
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def do(self, job: Job, weights: Weights) -> Local:
        self._shared[:] = weights
        self._channel.send(job)
        done = self._channel.receive()
        cores.charge(done.cpu_seconds)
        return Local(self._shared.copy(), done.quality)

    def end(self) -> None:
        with self._channel.socket as sock, contextlib.suppress(ChildProcessError):
            sock.shutdown(socket.SHUT_RDWR)
            os.waitpid(self._pid, 0)

    def _serve(self, work: Work, sock: socket.socket) -> NoReturn:
        try:
            gc.freeze()  # the parent's garbage is the parent's to finalise
            # It must hold neither the run's lock nor any other end of a pipe.
            os.closerange(0, sock.fileno())
            os.closerange(sock.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            threading.Thread(target=_exit_on_hang_up, args=(sock,)).start()
            channel: Channel[Job] = Channel(sock, Job)
            while True:
                job, began = channel.receive(), cores.cpu_seconds()
                self._shared[:], quality = work(job, self._shared)
                channel.send(_Done(quality, cores.cpu_seconds() - began))
        finally:
            os._exit(0)


def _exit_on_hang_up(sock: socket.socket) -> NoReturn:
    """However the parent ends, the twin does too, even in the middle of a job."""
    poller = select.poll()
    poller.register(sock, select.POLLHUP)
    poller.poll()
    os._exit(0)
