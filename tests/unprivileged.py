"""Runs a command as a user who has no sudo: `python unprivileged.py [--no-tun] COMMAND...`

Root becomes `nobody`, in a mount namespace in which that user can reach flowbid and the working
folder, and /dev/net/tun has the mode that distributions give it. Anyone else stays who they are.
"""

import ctypes
import os
import stat
import subprocess
import sys
from pathlib import Path

NOBODY = 65534
_PR_SET_NO_NEW_PRIVS = 38


def mount(*arguments, **options):
    subprocess.run(["mount", *map(str, arguments)], check=True, **options)


def reveal(folders):
    """Put an open folder over each closed one on the way to these."""
    opened = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, descriptor in opened.items():
        for parent in reversed(folder.parents):
            if parent.exists() and not parent.stat().st_mode & stat.S_IXOTH:
                mount("-t", "tmpfs", "-o", "mode=755", "open", parent)
        if not folder.exists():
            folder.mkdir(parents=True)
            source = f"/proc/self/fd/{descriptor}"
            mount("--no-canonicalize", "--bind", source, folder, pass_fds=[descriptor])


def become_nobody(tun_mode):
    here = Path.cwd()
    os.unshare(os.CLONE_NEWNS)
    mount("--make-rprivate", "/")
    os.umask(0o022)
    mount("-t", "tmpfs", "-o", "mode=755,X-mount.mkdir", "net", "/dev/net")
    os.mknod("/dev/net/tun", stat.S_IFCHR, os.makedev(10, 200))
    os.chmod("/dev/net/tun", tun_mode)
    os.chown(here, NOBODY, NOBODY)
    places = here, Path(__file__).parent.parent, sys.prefix, sys.base_prefix
    # A version manager's Python may be a link in a closed folder, to an open one.
    reveal({path for place in places for path in (Path(place), Path(place).resolve())})
    os.chdir(here)
    os.environ["HOME"] = str(here)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


if __name__ == "__main__":
    no_tun = sys.argv[1] == "--no-tun"
    command = sys.argv[2:] if no_tun else sys.argv[1:]
    if os.geteuid() == 0:
        become_nobody(0o600 if no_tun else 0o666)
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # so that sudo cannot work
    os.execvp(command[0], command)
