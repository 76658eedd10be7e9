"""The command `flowbid init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from flowbid.cli import completion
from flowbid.scenario import json_schema
from flowbid_core.errors import InputError

_SCHEMA = "flowbid.schema.json"


def init(
    file: Annotated[Path, typer.Argument(help="It must not exist yet.")] = Path("scenario.yaml"),
    start: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="SCENARIO",
            help="A built-in or a file, whose values it starts with.",
            autocompletion=completion.scenarios,
        ),
    ] = "demo",
) -> None:
    """Write a scenario with every key explained, and a JSON Schema for editors beside it."""
    from flowbid.scenario import loader, template

    if file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"a scenario's name ends in .yaml, and {file} does not")
    loader.load(start)  # to refuse a bad one
    source, values = loader.read(start, loader.BUILT_IN, "scenario")
    values = loader.with_paths_from(values or {}, source.absolute().parent)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as out:
            out.write(template.commented(values, _SCHEMA))
        file.with_name(_SCHEMA).write_bytes(json_schema.FILE.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"Wrote {file} and {_SCHEMA}. Next: flowbid run {shlex.quote(str(file))}")
