"""Finding how many examples a client trains on, without waiting for its training."""

import contextlib
from collections.abc import Callable, Sized
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.data import DataLoader


class _Found(BaseException):
    """Not an Exception, so that no app catches it."""


def examples_of(train: Callable[[], int]) -> int:
    """Stop `train` before its first gradient, and return the size of the DataLoader in use.

    Without a DataLoader it runs to its end, and returns the number itself.
    """
    size = 0
    iterate, backward = DataLoader.__iter__, torch.autograd.backward

    def note_size(loader: DataLoader[Any]) -> Any:
        nonlocal size
        size = len(loader.sampler) if isinstance(loader.sampler, Sized) else 0
        return iterate(loader)

    def stop_if_known(*args: Any, **kwargs: Any) -> None:
        if size:
            raise _Found
        backward(*args, **kwargs)

    with (
        patch.object(DataLoader, "__iter__", note_size),
        patch.object(torch.autograd, "backward", stop_if_known),
        contextlib.suppress(_Found),
    ):
        return train()
    return size
