"""Starting a run from Python.

Each run gets a process of its own. So it may be started from any thread, and neither its signal
handlers, its settings of torch nor a plug-in's state reach the caller or the next run.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from flowbid.api.frames import Run, load
from flowbid.api.values import Values
from flowbid.scenario import loader, yaml_text
from flowbid.storage import folder
from flowbid_core.errors import InputError, RunError, describe_exit

_PLUGINS = "plugins"


def run(
    scenario: str | os.PathLike[str] | Mapping[str, object] = "demo",
    settings: Mapping[str, object] | None = None,
    *,
    simulate: bool = False,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    watch: bool = False,
    quiet: bool = False,
) -> Run:
    """Run a scenario to its end, as `flowbid run` does, and return its results.

    `scenario` is a built-in name, a YAML file, or the file's content as a mapping. `settings`
    change it as `--set` does: `{"training.rounds": 3, "market.mechanism": MyClass}`.

    InputError leaves nothing behind. RunError and KeyboardInterrupt keep the finished rounds.
    """
    changes = list((settings or {}).items())
    if isinstance(scenario, Mapping):
        changes = [*scenario.items(), *changes]
        scenario = loader.BUILT_IN["demo"]  # the defaults
    with _claimed(out) as path:
        values = Values(path / _PLUGINS)
        overrides = [f"{key}={yaml_text.dump(values.plain(key, x))}" for key, x in changes]
        values.save_classes()
        job = {"scenario": os.fspath(scenario), "overrides": overrides, "out": str(path)}
        options = {"simulate": simulate, "report": report, "watch": watch}
        _run_in_child({**job, "options": options}, path, quiet)
    return load(path)


@contextlib.contextmanager
def _claimed(out: str | os.PathLike[str] | None) -> Iterator[Path]:
    """Yield the run's folder, and remove what was put into it if the run never began."""
    path = (folder.new() if out is None else Path(out).expanduser()).absolute()
    is_new = out is None or not os.path.exists(path)
    folder.require_unused(path)
    if (path / _PLUGINS).exists():
        raise InputError(f"{path} already holds {_PLUGINS}; choose another folder")
    try:
        yield path
    finally:
        if not (path / folder.EVENTS).exists():
            shutil.rmtree(path / _PLUGINS, ignore_errors=True)
            if is_new:
                with contextlib.suppress(OSError):
                    path.rmdir()


def _run_in_child(job: Mapping[str, object], path: Path, quiet: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job_file = Path(scratch, "job.json")
        failure = Path(scratch, "failure.json")
        job_file.write_text(json.dumps(job))
        status = _relay_output(
            [sys.executable, "-Pum", "flowbid.api.child", job_file, failure], quiet
        )
        if not status:
            return
        ending = [f"the run's process {describe_exit(status)}", ""]
        cause, trace = json.loads(failure.read_text()) if failure.exists() else ending
    if status == 2:
        raise InputError(cause)
    error = RunError(cause, trace)
    error.add_note(f"{trace}The finished rounds are in {path}")
    raise error


def _relay_output(command: list[str | Path], quiet: bool) -> int:
    """Pass the output through `print`, which is what a notebook shows."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as child:
        assert child.stdout
        try:
            for line in child.stdout:
                if not quiet:
                    print(line, end="", flush=True)
        finally:
            child.communicate()  # the end of its input tells it to stop and save
    return child.returncode
