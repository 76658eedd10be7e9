"""How a sandbox gets the right to build a network: as root, in a user namespace, or through sudo.

A user namespace needs no password, so it comes before sudo wherever it is enough.
"""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from flowbid_core.errors import InputError
from topology.emulation import capabilities, cgroups

_NAMESPACES = "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"
_USER_NAMESPACE = "--user", "--map-root-user"
_SETTINGS = Path("/proc/sys")
_LEAST_BUFFER = 2**22  # with 208 kB the switches drop packets, and link bytes rise by up to 15%
# Each setting that forbids a user namespace, with the values that do and do not.
_RESTRICTIONS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


@dataclass(frozen=True)
class Privilege:
    """`reason` says why a user namespace will not do, and how to change that."""

    way: Literal["root", "user namespace", "sudo"]
    reason: str = ""

    def unshare(self) -> list[str]:
        """Return the start of a command that runs as process 1 of new namespaces."""
        own_user = _USER_NAMESPACE if self.way == "user namespace" else ()
        return [capabilities.which("unshare") or "unshare", *own_user, *_NAMESPACES]

    def sudo(self) -> list[str]:
        """Return the start of a command that runs as root, if this way goes through sudo."""
        if self.way != "sudo":
            return []
        prompt = f"flowbid asks for root, as {self.reason.replace('%', '%%')}.\nPassword of %p: "
        return [capabilities.which("sudo") or "sudo", "--prompt", prompt, "--"]

    def refusal(self) -> InputError:
        return InputError(
            f"sudo did not grant root, which this run needs, as {self.reason}; or use --simulate"
        )


def choose(userspace: bool, relayed: bool, cpu_limits: bool) -> Privilege:
    """Return the least privilege that gives a run these, or raise InputError.

    `userspace` is Open vSwitch's datapath of that name, and `relayed` a link that needs the relay.
    """
    if os.geteuid() == 0:
        if _failure(Privilege("root")):
            raise InputError(
                "root may not make namespaces here; in a container, start it with --privileged"
            )
        return Privilege("root")
    reason = _why_no_namespace()
    if not reason and (userspace or relayed):
        reason = _why_no_taps()
    if not reason and userspace:
        reason = why_no_buffers(_SETTINGS)
    if not reason and cpu_limits:
        reason = _why_no_cgroup()
    if not reason:
        return Privilege("user namespace")
    if not capabilities.which("sudo"):
        raise InputError(f"this needs root, and there is no sudo; {reason}")
    return Privilege("sudo", reason)


def _why_no_namespace() -> str | None:
    failure = _failure(Privilege("user namespace"))
    return failure and why_forbidden(failure, _SETTINGS)


def why_forbidden(failure: str, settings: Path) -> str:
    """Say what forbids a user namespace, given the folder of the kernel's settings."""
    for name, forbidding, allowing in _RESTRICTIONS:
        file = settings.joinpath(*name.split("."))
        if os.access(file, os.R_OK) and file.read_text().strip() == forbidding:
            return f"this machine forbids user namespaces; {_one_time_step(name, allowing)}"
    return f"a user namespace cannot be used here, as in a chroot or most containers ({failure})"


def why_no_buffers(settings: Path) -> str | None:
    limit = settings / "net/core/rmem_max"
    if limit.exists() and int(limit.read_text()) >= _LEAST_BUFFER:
        return None
    step = _one_time_step("net.core.rmem_max", _LEAST_BUFFER)
    return f"without the openvswitch module, switches need larger socket buffers; {step}"


def _one_time_step(setting: str, value: object) -> str:
    keep = f"echo {setting}={value} | sudo tee -a /etc/sysctl.d/90-flowbid.conf"
    return f"an administrator can change that once, with `{keep} && sudo sysctl --system`"


def _why_no_taps() -> str | None:
    if os.access(capabilities.TUN, os.R_OK | os.W_OK):
        return None
    return (
        f"you may not open {capabilities.TUN}; an administrator can allow that with "
        f"`sudo chmod 666 {capabilities.TUN}`"
    )


def _why_no_cgroup() -> str | None:
    home = cgroups.home()
    if os.access(home.folder, os.W_OK) and os.access(home.members, os.W_OK):
        return None
    return (
        "CPU limits (network.cpu) need a cgroup of your own; under systemd, begin the command with "
        "`systemd-run --user --scope -p Delegate=cpu`"
    )


@functools.cache
def _failure(privilege: Privilege) -> str | None:
    """Take a sandbox's first steps. AppArmor lets a namespace be made, and then refuses these."""
    steps = "mount -t sysfs sysfs /sys && ip link set lo up"
    done = subprocess.run(
        [*privilege.unshare(), "sh", "-c", steps],
        env=os.environ | {"PATH": capabilities.search_path()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return (done.stderr.strip().partition("\n")[0] or "it failed") if done.returncode else None
