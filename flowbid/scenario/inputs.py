"""The user's own files that a run reads: finding them, and telling when they have changed."""

import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from flowbid_core.errors import InputError
from flowbid_core.imports import code_files, is_code
from flowbid_core.plugins import IN_FILE
from flowbid_core.reading.files import files_at


def flatten(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield nested values by their `key.path`."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def map_texts(values: Any, change: Callable[[str], str]) -> Any:
    """Return a scenario's values with each text changed."""
    if isinstance(values, dict):
        return {key: map_texts(value, change) for key, value in values.items()}
    if isinstance(values, list):
        return [map_texts(value, change) for value in values]
    return change(values) if isinstance(values, str) else values


def path_in(text: str) -> str:
    """Return a setting without the class that may follow a file's name."""
    return in_file["file"] if (in_file := IN_FILE.fullmatch(text)) else text


def find(values: object, others: Iterable[Path]) -> dict[str, str]:
    """Return the digest of each file that a scenario names, of `others`, and of their imports."""
    named = [file for other in others for file in files_at(other)]

    def note(text: str) -> str:
        path = Path(path_in(text))
        if (path.is_absolute() or path.suffix) and os.path.isfile(path):
            named.append(path)
        return text

    map_texts(values, note)
    files = (Path(os.path.abspath(own)) for own in dict.fromkeys(named))
    parts = (code_files(file) if is_code(file) else [file] for file in files)
    return {str(path): digest(path) for path in itertools.chain.from_iterable(parts)}


def digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@functools.cache
def _digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
