"""What this machine offers an emulation. Asking needs no root and changes nothing."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

TUN = Path("/dev/net/tun")
PACKAGES = {
    "mnexec": "mininet",
    "ifconfig": "net-tools",
    "ovs-vswitchd": "openvswitch-switch",
    "ovsdb-server": "openvswitch-switch",
    "ovsdb-tool": "openvswitch-switch",
    "ovs-vsctl": "openvswitch-switch",
    "ovs-appctl": "openvswitch-switch",
    "ovs-ofctl": "openvswitch-switch",
    "ip": "iproute2",
    "tc": "iproute2",
    "genl": "iproute2",
    "ping": "iputils-ping",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "mount": "mount",
}
"""Each program that a Mininet run needs, and the Debian or Ubuntu package that has it."""


def search_path() -> str:
    """Return PATH with the administrator's folders, which Debian leaves out for other users."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def which(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def missing_programs() -> list[str]:
    return [program for program in PACKAGES if not which(program)]


def has_kernel_datapath() -> bool:
    """Ask the kernel for the datapath's netlink family, which also loads its module."""
    return _succeeds("genl", "ctrl", "get", "name", "ovs_datapath")


def has_taps() -> bool:
    """Whether there are tap interfaces, which the userspace datapath and the relay need."""
    return TUN.exists()


def has_netem() -> bool:
    """Whether netem is a module, loaded or not, or built into the kernel."""
    if Path("/sys/module/sch_netem").exists() or _succeeds("modinfo", "sch_netem"):
        return True
    configurations = "/proc/config.gz", f"/boot/config-{platform.release()}"
    return any(_succeeds("zgrep", "-q", "CONFIG_NET_SCH_NETEM=y", file) for file in configurations)


def _succeeds(program: str, *arguments: str) -> bool:
    path = which(program)
    if not path:
        return False
    return not subprocess.run([path, *arguments], capture_output=True, check=False).returncode
