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
    values: dict[str, list[object]] = {}
    for key, schema in _keys(json_schema.load()):
        values.setdefault(key, []).extend(schema.get("examples") or [_word(schema.get("default"))])
    typed = incomplete.partition("=")[0]
    matches = [key for key in values if key == typed or key.startswith(incomplete)]
    if len(matches) != 1:
        return [f"{key}=" for key in matches]
    (key,) = matches
    # After a lone offer the shell adds a space, so the bare key is always one of them.
    return [f"{key}={value}" for value in dict.fromkeys(["", *values[key]])]


def _keys(schema: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    """Yield each key that takes a value, of every kind of section."""
    for section in json_schema.kinds_of(schema).values() or [schema]:
        for name, key in json_schema.keys_of(section).items():
            if json_schema.keys_of(key):
                yield from _keys(key, f"{prefix}{name}.")
            else:
                yield prefix + name, key


def _word(default: object) -> str:
    return default if isinstance(default, str) else json.dumps(default).replace(" ", "")
