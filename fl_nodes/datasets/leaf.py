"""The JSON files of LEAF (Caldas et al. 2018), in which each user is a real client."""

import functools
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.dataset import Dataset, Examples
from fl_nodes.datasets.holdout import with_test_set
from fl_nodes.datasets.text_encoding import TextEncoding
from flowbid_core.errors import InputError
from flowbid_core.reading.files import as_utf8, read_bytes, version_of
from flowbid_core.reading.spelling import natural

_MOST_MIB = 8 << 10  # of all files together
_FEMNIST = 1, 28, 28
_READABLE = "leaf reads numbers, and Shakespeare's strings with their next character"


class _File(msgspec.Struct):
    user_data: dict[str, msgspec.Raw]  # as Python's numbers, all users would fill the memory


class _User(msgspec.Struct):
    x: list[Any]
    y: list[Any]


class Leaf:
    def load(self, path: Path | None) -> Dataset:
        if not path:
            raise InputError("data.dataset: leaf needs the folder of train and test as data.path")
        path = path / "data" if (path / "data/train").is_dir() else path
        train, test = _files_in(path / "train"), _files_in(path / "test")
        train = train or _files_in(path / "all_data") or _files_in(path)
        if not train:
            raise InputError(f"data.path: {path} has no .json files, nor a folder train of them")
        if sum(file.stat().st_size for file in (*train, *test)) > _MOST_MIB << 20:
            raise InputError(f"data.path: {path} is over the limit of {_MOST_MIB >> 10} GiB")
        return _load(train, test, *map(version_of, (*train, *test)))


def _files_in(path: Path) -> tuple[Path, ...]:
    found = path.glob("[!.]*.json", case_sensitive=False) if path.is_dir() else [path]
    return tuple(sorted(filter(Path.is_file, found), key=lambda file: natural(file.name)))


@functools.lru_cache(1)  # a run asks for its data several times
def _load(train: tuple[Path, ...], test: tuple[Path, ...], *_versions: object) -> Dataset:
    parts = [_read(files) for files in (train, test) if files]
    encoder = None
    if parts[0].labels.dtype == np.uint32:
        parts, encoder = _as_tokens(parts)
    examples = parts if test else with_test_set(parts[0])
    return Dataset(examples[0], examples[1], encoder=encoder)


def _read(files: tuple[Path, ...]) -> Examples:
    users: list[Examples] = []
    for file in files:
        place = str(file)
        try:
            content = as_utf8(read_bytes(file, "LEAF file", _MOST_MIB), file)
            for name, raw in msgspec.json.decode(content, type=_File).user_data.items():
                place = f"{file}, user {name}"
                user = msgspec.json.decode(raw, type=_User)
                if user.x or user.y:
                    users.append(Examples(*_arrays(user), np.full(len(user.y), name, object)))
                    _require_alike(users[0], users[-1])
        except ValueError as error:
            raise InputError(f"data.path: cannot read {place}: {error}") from None
    if not users:
        raise InputError(f"data.path: {files[0].parent} has no examples")
    inputs, labels, owners = zip(*((u.inputs, u.labels, u.owners) for u in users), strict=True)
    return Examples(np.concatenate(inputs), np.concatenate(labels), np.concatenate(owners))


def _arrays(user: _User) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return inputs and labels. Strings become their characters' code points, as uint32."""
    if len(user.x) != len(user.y):
        raise ValueError(f"x has {len(user.x):,} examples, and y {len(user.y):,}")
    try:
        x, y = np.array(user.x), np.array(user.y)
    except ValueError:
        raise ValueError(f"its examples differ in length; {_READABLE}") from None
    if x.dtype.kind == "U" and x.ndim == y.ndim == 1 and y.dtype == "U1":
        if len(set(map(len, user.x))) > 1:
            raise ValueError("its strings differ in length")
        return x[:, None].view(np.uint32), y.view(np.uint32)
    if x.dtype.kind not in "bif":
        raise ValueError(f"x holds {str(user.x[0])[:60]!r}; {_READABLE}")
    x = x.astype(np.float32) if x.dtype.kind == "f" else x
    if x.shape[1:] == (np.prod(_FEMNIST),):
        return x.reshape(-1, *_FEMNIST).astype(np.float32), y
    return x[:, None] if x.ndim == 1 else x, y


def _require_alike(first: Examples, other: Examples) -> None:
    if (shape := other.inputs.shape[1:]) != first.inputs.shape[1:]:
        raise ValueError(f"its inputs have the shape {shape}, others {first.inputs.shape[1:]}")


def _as_tokens(parts: list[Examples]) -> tuple[list[Examples], TextEncoding]:
    """Make each character the label of the one before it, as the task `language-model` takes."""
    rows = [np.column_stack([np.asarray(part.inputs), part.labels]) for part in parts]
    codes = np.unique(np.concatenate([np.unique(own) for own in rows]))
    tokens = [np.searchsorted(codes, own).astype(np.int32) for own in rows]
    examples = [Examples(t[:, :-1], t[:, 1:], p.owners) for t, p in zip(tokens, parts, strict=True)]
    return examples, TextEncoding(examples[0].inputs.shape[1], "".join(map(chr, codes)))
