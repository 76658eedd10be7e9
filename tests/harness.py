"""Running the installed `flowbid` command as a user would."""

import csv
import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests import warm

ROOT = Path(__file__).parent.parent
SMALL_FORWARD = (
    "market={kind: forward, warmup_sessions: 2, sessions: 2, budget: 60}",
    "data={owners: 9, samples: [100, 300], label_noise: [0, 0.5]}",
    "training={rounds: 2, epochs: 1}",
)
"""Changes that make the scenario `small` a forward market of three consumers."""
PROGRAM = str(Path(sys.executable).with_name("flowbid"))
FLOWER_PYTHON = str(Path(sys.prefix, "flower/bin/python"))
"""It has flwr. `scripts/setup --dev` makes it."""
WITHOUT_SUDO = sys.executable, "-P", str(Path(__file__).with_name("unprivileged.py"))
_FORKED = "report", "compare", "replay", "topology", "init"


@dataclass
class Run:
    folder: Path
    status: int
    out: str
    err: str

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def consumers(self):
        return self.summary["consumers"]

    @property
    def consumer(self):
        return self.consumers["c1"]

    def rows(self, name):
        with (self.folder / f"{name}.csv").open() as file:
            return list(csv.DictReader(file))

    def events(self, kind):
        lines = (self.folder / "events.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def ok(self):
        assert (self.status, self.err) == (0, ""), self.err
        return self

    def error(self, status, last=False):
        """Return the one line with which the command gave up, or the `last`, after sudo's own."""
        assert self.status == status, self.err
        (line,) = self.err.splitlines()[-1 if last else 0 :]
        return line


class Live:
    """A run that is still going. With --cli, `ask` types a command and returns its answer."""

    def __init__(self, process, folder):
        self.process = process
        self.folder = folder

    def read_until(self, marker):
        lines = []
        while marker not in (line := self.process.stdout.readline()):
            assert line, "".join(lines) + self.process.stderr.read()
            lines.append(line)
        return lines

    def type(self, command):
        self.process.stdin.write(f"{command}\n")
        self.process.stdin.flush()

    def ask(self, command):
        self.type(f"{command}\n# done")
        lines = self.read_until("> # done")
        echo = next(n for n, line in enumerate(lines) if line.endswith(f"> {command}\n"))
        return "".join(lines[echo + 1 :])

    def finish(self, typed=""):
        out, err = self.process.communicate(typed)
        return Run(self.folder, self.process.returncode, out, err)

    def wait(self):
        """Wait for an end that closing the input does not cause."""
        self.process.wait()
        return self.finish()


class Flowbid:
    """`prefix` comes before each command, as WITHOUT_SUDO does."""

    def __init__(self, folder, prefix=(), python=sys.executable):
        self.python = python
        self.prefix = prefix
        self.folder = folder
        self._numbers = itertools.count(1)
        self._processes = []

    def spawn(self, *arguments, out=None, env=None):
        process = subprocess.Popen(
            [*self.prefix, Path(self.python).with_name("flowbid"), *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"PYTHONUNBUFFERED": ""} | (env or {}),
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self._processes.append(process)
        return Live(process, out)

    def __call__(self, *arguments, out=None, env=None, typed=""):
        """Run a command to its end. With `env`, even an empty one, it is never forked."""
        arguments = list(map(str, arguments))
        simulated = arguments[:1] == ["run"] and "--simulate" in arguments
        if env is None and (simulated or arguments[0] in _FORKED):
            return Run(out, *warm.run(arguments, self.folder, typed, self.python))
        return self.spawn(*arguments, out=out, env=env).finish(typed)

    def start(self, *arguments, scenario="small", out=None, env=None):
        """Start `flowbid run`. An argument with `=` in it is a --set."""
        return self._run_with(self.spawn, arguments, scenario, out, env=env)

    def run(self, *arguments, scenario="small", out=None, env=None, typed=""):
        """As `start`, and wait for the end."""
        return self._run_with(self, arguments, scenario, out, env=env, typed=typed)

    def _run_with(self, call, arguments, scenario, out, **options):
        out = self.folder / (out or f"run{next(self._numbers)}")
        flags = [f"--set={argument}" if "=" in argument else argument for argument in arguments]
        return call("run", scenario, *flags, "--out", out, out=out, **options)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def end_all(self):
        for process in self._processes:
            with process:
                process.kill()
