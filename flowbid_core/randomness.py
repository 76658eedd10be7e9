"""Repeatable draws for plug-ins, which may take them from generators that all threads share.

Those are the global ones of Python, numpy and torch. Each call of a plug-in seeds them anew, so a
draw depends neither on the backend, nor on what other hosts drew, nor on a resume. torch is never
imported here, as the controller does without it.
"""

import contextlib
import random
import sys
import threading
from collections.abc import Callable, Iterator

import numpy.random

from flowbid_core import cores

_LOCK = threading.RLock()
_seeds: list[int] = []  # those of the open blocks, innermost last


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, for one thread at a time. To restore them, see `preserved`."""
    with contextlib.ExitStack() as stack:
        with cores.waiting():
            stack.enter_context(_LOCK)
        _seeds.append(seed)
        stack.callback(_seeds.pop)
        random.seed(seed)
        numpy.random.seed(seed % 2**32)
        seed_torch()
        yield


def seed_torch() -> None:
    """Seed torch for the open block. Whoever imports it within one calls this again."""
    torch = sys.modules.get("torch")
    if _seeds and torch and hasattr(torch, "cuda"):  # another thread may be importing it
        torch.default_generator.manual_seed(_seeds[-1])
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(_seeds[-1])


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Put the global generators back afterwards, for a user's own program that calls flowbid."""
    torch = sys.modules.get("torch")
    of_python = random.getstate()
    of_numpy = numpy.random.get_state()
    of_torch = torch.get_rng_state() if torch else None
    try:
        yield
    finally:
        random.setstate(of_python)
        numpy.random.set_state(of_numpy)
        if torch:
            torch.set_rng_state(of_torch)


def draws(action: Callable[[], object]) -> bool:
    """Run `action`, and return whether it used a global generator. torch must be loaded."""

    def next_draws() -> tuple[float, ...]:
        return sys.modules["torch"].rand(()).item(), numpy.random.random(), random.random()

    with seeded(0):
        untouched = next_draws()
    with seeded(0):
        action()
        return next_draws() != untouched
