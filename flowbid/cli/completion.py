"""What the shell offers for a half-typed word. It runs at each Tab, so it imports no settings."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path

from flowbid.scenario import json_schema
from flowbid.scenario.json_schema import Schema


def scenarios(incomplete: str) -> list[str]:
    """Offer built-ins and YAML files. Given nothing, the shell offers its own files and folders."""
    built_in = [file.stem for file in Path(__file__).parents[1].glob("scenarios/*.yaml")]
    files = glob.glob(f"{glob.escape(incomplete)}*")
    return sorted(built_in + [file for file in files if file.endswith((".yaml", ".yml"))])


def settings(incomplete: str) -> list[str]:
    """Offer keys, and once only one is left, that key with each of its values."""
    schema, typed = json_schema.load(), incomplete.partition("=")[0]
    every = {key: own for forward in (True, False) for key, own in _keys(schema, forward)}
    left = [key for key in every if key == typed or key.startswith(incomplete)]
    if len(left) != 1:
        return [f"{key}=" for key in left]
    (key,), own = left, every[left[0]]
    # After a lone offer the shell adds a space, so the bare key is always one of them.
    values = "", *(list(json_schema.choices_of(own)) or [_word(own.get("default"))])
    return [f"{key}={value}" for value in dict.fromkeys(values)]


def _keys(schema: Schema, forward: bool, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    for name, own in json_schema.keys_of(schema, forward).items():
        yield from list(_keys(own, forward, f"{prefix}{name}.")) or [(prefix + name, own)]


def _word(default: object) -> str:
    return default if isinstance(default, str) else json.dumps(default).replace(" ", "")
