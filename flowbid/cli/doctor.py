"""What this machine can do, and how to get the rest. It tries each feature in a run."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fl_nodes.datasets.catalog import FashionMnist
from flowbid.backends.mininet import requirements
from flowbid.backends.mininet.privilege import Privilege
from flowbid_core.errors import InputError
from sdn_app.openflow.launch import RYU_MANAGER
from topology.emulation import capabilities, cgroups

_AMPLE_BACKLOG = 100_000
_TRIAL = """
network: {topology: [[a, b]], overlay: tree}
data: {dataset: arrays, path: data.npz, owners: 2, samples: 8, validation: 8}
training: {rounds: 1, epochs: 1}
market: {mechanism: everyone, reject_below_sigma: null}
"""


@dataclass(frozen=True)
class Finding:
    """`ok` is None for what could not be tried without a password."""

    subject: str
    ok: bool | None
    text: str


@dataclass(frozen=True)
class _Feature:
    """`require` raises InputError, and `arguments` make a run use it."""

    subject: str
    require: Callable[[], Privilege]
    describe: Callable[[], str]
    arguments: tuple[str, ...] = ()


def examine() -> list[Finding]:
    failure = _try(["--simulate"])
    findings = [_data(), Finding("simulator", not failure, failure or "ready")]
    try:
        privilege = requirements.require_machine()
    except InputError as error:
        return [*findings, Finding("Mininet", False, str(error))]
    return [*findings, _way(privilege), *_features(), *_backlog()]


def _data() -> Finding:
    if folder := FashionMnist().installed():
        return Finding("Fashion-MNIST", True, f"in {folder}")
    text = "not installed, so the first run downloads it; or install dataset-fashion-mnist"
    return Finding("Fashion-MNIST", False, text)


def _way(privilege: Privilege) -> Finding:
    if privilege.way == "sudo":
        return Finding("without root", False, f"runs go through sudo, as {privilege.reason}")
    if privilege.way == "root":
        return Finding("root", True, "runs go as root, since you are")
    return Finding("without root", True, "runs go in a user namespace, and need no password")


def _features() -> Iterator[Finding]:
    """One run tries them all. Only if that fails does each get its own, to say which it was."""
    findings = {}
    ready = []
    for feature in _FEATURES:
        try:
            privilege = feature.require()
        except InputError as error:
            findings[feature] = Finding(feature.subject, False, str(error))
            continue
        if _needs_password(privilege):
            text = f"not tried, as {privilege.reason}; `sudo -v` first lets this try it as root"
            findings[feature] = Finding(feature.subject, None, text)
        else:
            ready.append(feature)
    arguments = [argument for feature in ready for argument in feature.arguments]
    together = _try(arguments) if ready else None
    for feature in ready:
        failure = together and _try(feature.arguments)
        text = failure or feature.describe()
        findings[feature] = Finding(feature.subject, not failure, text)
    return (findings[feature] for feature in _FEATURES)


def _needs_password(privilege: Privilege) -> bool:
    if privilege.way != "sudo":
        return False
    sudo = capabilities.which("sudo") or "sudo"
    return subprocess.run([sudo, "--non-interactive", "true"], capture_output=True).returncode != 0


def _try(arguments: Iterable[str]) -> str | None:
    """Run one round of a tiny scenario, and return why it failed, if it did."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.yaml").write_text(_TRIAL)
        inputs = np.eye(32, dtype=np.float32)
        labels = np.arange(32) % 2
        np.savez(
            Path(folder, "data.npz"), x_train=inputs, y_train=labels, x_test=inputs, y_test=labels
        )
        program = sys.executable, "-Pc", "from flowbid.cli.main import main; main()"
        command = [*program, "run", "trial.yaml", "--no-report", "--out=run", *arguments]
        done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2].removeprefix("flowbid: ")
            return f"a trial run failed: {cause}"
        if "dropped" in Path(folder, "run", "incidents.csv").read_text():
            return "in a trial run, a model did not get through"
    return None


def _backlog() -> list[Finding]:
    """Report the one queue on the kernel datapath that only a machine-wide setting can deepen."""
    setting = Path("/proc/sys/net/core/netdev_max_backlog")
    if not (setting.exists() and capabilities.has_kernel_datapath()):
        return []
    frames = int(setting.read_text())
    text = f"the kernel holds {frames:,} frames for each CPU"
    if frames < _AMPLE_BACKLOG:
        remedy = f"sudo sysctl net.core.netdev_max_backlog={_AMPLE_BACKLOG}"
        text += f", so a busy one may drop some of a wide multicast; try `{remedy}`"
    return [Finding("bursts", frames >= _AMPLE_BACKLOG, text)]


def _datapath() -> str:
    if capabilities.has_kernel_datapath():
        return "ready, on the kernel datapath"
    return "ready, on the userspace datapath; the openvswitch module would be faster"


def _impairment() -> str:
    return "by netem" if capabilities.has_netem() else "by a relay; sch_netem would be faster"


def _cpu_limits() -> str:
    home = cgroups.home()
    sudo = "" if os.access(home.folder, os.W_OK) else ", through sudo"
    return f"by cgroup v{home.version}, in {home.folder}{sudo}"


def _require_ryu() -> Privilege:
    requirements.require_ryu()
    return requirements.require_machine()


_FEATURES = (
    _Feature("Mininet", requirements.require_machine, _datapath),
    _Feature(
        "delay and loss",
        lambda: requirements.require_machine(impaired=True),
        _impairment,
        ("--set=network.core.delay=1ms",),
    ),
    _Feature(
        "background traffic",
        requirements.require_machine,
        lambda: "ready",
        ("--set=network.background=[{from: a, to: b, rate: 1Mbit}]",),
    ),
    _Feature(
        "CPU limits",
        lambda: requirements.require_machine(cpu_limits=True),
        _cpu_limits,
        ("--set=network.cpu.owners=1",),
    ),
    _Feature("Ryu", _require_ryu, lambda: str(RYU_MANAGER), ("--set=network.controller=ryu",)),
)
