"""A model as a safetensors file of its state dict.

What is not a tensor goes into the file's header, as one note in JSON. A plain model has none.
"""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

_NOTE = "flowbid"


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    extra_state: dict[str, Any] = {}
    frozen_checksum: int | None = None
    """Of a frozen part that is too large to be in the file."""
    has_own_form: bool = False
    """Whether the model has `save_pretrained`."""


def to_bytes(state: Mapping[str, Any], note: Note) -> bytes:
    import safetensors.torch

    from fl_nodes.training.template import is_dense

    tensors = {k: x.detach().cpu().contiguous().clone() for k, x in state.items() if is_dense(x)}
    extra_state = {}
    for name in state.keys() - tensors.keys():
        with contextlib.suppress(TypeError):  # nothing is pickled, and a new model has it anyway
            extra_state[name] = msgspec.to_builtins(state[name], order="deterministic")
    note = msgspec.structs.replace(note, extra_state=extra_state)
    text = msgspec.json.encode(note, order="deterministic").decode()
    return safetensors.torch.save(tensors, None if note == Note() else {_NOTE: text})


def read_note(file: Path) -> Note:
    """Read it without torch, which the launcher may not have imported."""
    with file.open("rb") as stream:
        return note_in(stream)


def note_in(stream: BinaryIO) -> Note:
    length = int.from_bytes(stream.read(8), "little")
    header = json.loads(stream.read(length))
    return msgspec.json.decode(header.get("__metadata__", {}).get(_NOTE, "{}"), type=Note)


def read_state(file: Path) -> dict[str, Any]:
    from safetensors.torch import load_file

    return load_file(file) | read_note(file).extra_state
