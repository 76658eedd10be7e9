"""Independent random streams, each a function of the run's seed and what it is for."""

import hashlib
import random


def derive(seed: int, *purpose: str | int) -> int:
    """Return a 63-bit seed that is the same in every process and on every machine."""
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(seed: int, *purpose: str | int) -> random.Random:
    return random.Random(derive(seed, *purpose))
