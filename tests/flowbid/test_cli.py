"""What must be instant: the help, `import flowbid`, and Tab in a real bash."""

import importlib.metadata
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import PROGRAM

HEAVY = {"torch", "numpy", "scipy", "pandas", "pydantic", "networkx", "vl_convert", "ray", "yaml"}


@pytest.mark.parametrize("arguments", [["-c", "import flowbid"], [PROGRAM, "--help"]])
def test_nothing_heavy_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "flowbid" in imported
    assert imported & HEAVY == set()


def test_tab_completes_in_bash(tmp_path):
    (tmp_path / "mine.yaml").touch()
    (tmp_path / "strategy.py").touch()
    completed = {
        "flowbid sw\t": "sweep",
        "flowbid run --sim\t": "run --simulate",
        "flowbid run sma\tl\t--set network.ov\ttree": "run small --set network.overlay=tree",
        "flowbid run min\t": "run mine.yaml",
        "flowbid run --set market.str\tstra\t": "run --set market.strategy=strategy.py",
        "flowbid init --from cong\t": "init --from congested",
    }
    lines = [
        "flowbid --install-completion; . ~/.bashrc",
        'flowbid() { echo "$*" >> typed; }',
        *completed,
        "exit",
    ]
    ours, theirs = pty.openpty()
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": path,
        "TERM": "dumb",
        "PS1": "ready> ",
    }
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", "bash", "--norc"],
        cwd=tmp_path,
        env=environment,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        for line in lines:
            shown = b""
            while not shown.endswith(b"ready> "):
                shown += os.read(ours, 1024)
            os.write(ours, f"{line}\n".encode())
    os.close(ours)
    assert (tmp_path / "typed").read_text().splitlines() == list(completed.values())


def test_a_file_that_a_plug_in_leaves_open_is_whole(tmp_path):
    (tmp_path / "diary.py").write_text(
        "notes = open('notes.txt', 'w')\n"
        "class Diarist:\n"
        "    def bid(self, call, position, context):\n"
        "        print(position.owner, file=notes)\n"
        "        return position.offer(position.cost)\n"
    )
    changes = "--set=market.strategy=diary.py:Diarist", "--set=training.rounds=1"
    subprocess.run([PROGRAM, "run", "small", "--simulate", *changes], cwd=tmp_path, check=True)
    assert len((tmp_path / "notes.txt").read_text().split()) == 6


def test_the_version_is_printed(flowbid):
    assert flowbid("--version").ok().out == f"flowbid {importlib.metadata.version('flowbid')}\n"
