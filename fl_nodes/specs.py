"""What the workload's plug-ins have in common."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import PlainSerializer

from flowbid_core.imports import code_files, is_code
from flowbid_core.plugins import IN_FILE, PluginSpec
from flowbid_core.reading.files import expanded

Spec = Annotated[
    PluginSpec, PlainSerializer(lambda spec: spec["use"] if list(spec) == ["use"] else spec)
]
"""A plug-in, which is written as its name alone if it has no parameters."""


def name_of(spec: PluginSpec) -> str:
    """Return the name of the built-in, or of the user's class."""
    return str(spec["use"]).rpartition(":")[2]


def file_of(spec: PluginSpec) -> Path | None:
    """Return the user's file, or None for a built-in."""
    in_file = IN_FILE.fullmatch(str(spec.get("use")))
    return Path(os.path.realpath(expanded(in_file["file"]))) if in_file else None


def code_of(spec: PluginSpec) -> list[Path]:
    """Return the user's file and the modules that it imports, and any that a parameter names."""
    named = (Path(value) for value in spec.values() if isinstance(value, str))
    files = [file_of(spec), *(file for file in named if is_code(file) and os.path.isfile(file))]
    return [part for file in files if file for part in code_files(file)]
