"""Descriptors that stand for a process.

Python has functions for them only if it was built against recent kernel headers, and portable
builds, such as conda's, are not. The calls' numbers are the same on every architecture.
"""

import os
import select
import signal

from topology.emulation import libc

_SEND_SIGNAL, _OPEN, _GET_DESCRIPTOR = 424, 434, 438


def open(pid: int) -> int:
    """Return a descriptor that becomes readable when the process ends."""
    return libc.call("syscall", _OPEN, pid, 0)


def wait(pidfd: int) -> None:
    poller = select.poll()
    poller.register(pidfd, select.POLLIN)
    poller.poll()


def kill(pidfd: int) -> None:
    libc.call("syscall", _SEND_SIGNAL, pidfd, signal.SIGKILL, None, 0)


def duplicate(pid: int, descriptors: list[int]) -> list[int]:
    """Return duplicates of another process's descriptors."""
    pidfd = open(pid)
    try:
        return [libc.call("syscall", _GET_DESCRIPTOR, pidfd, number, 0) for number in descriptors]
    finally:
        os.close(pidfd)
