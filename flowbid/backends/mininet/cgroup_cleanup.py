"""Makes and removes a run's cgroup, which the kernel does not remove with the sandbox.

    python -m flowbid.backends.mininet.cgroup_cleanup CGROUP COMMAND...

This makes the cgroup and becomes the command. A child waits outside the sandbox for that to end,
in any way. It keeps the launcher's socket open, so the launcher waits for it in turn.
"""

import os
import signal
import sys
from pathlib import Path

from topology.emulation import cgroups, pidfd


def main() -> None:
    folder, *command = sys.argv[1:]
    cgroup = cgroups.Cgroup(Path(folder))
    sandbox = pidfd.open(os.getpid())
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        cgroups.claim(cgroup)
    except OSError as error:
        sys.exit(f"flowbid: cannot make a cgroup in {cgroup.folder.parent}: {error.strerror}")
    if os.fork():
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        os.execv(command[0], command)
    os.setsid()  # out of reach of a kill of the launcher's whole group
    pidfd.wait(sandbox)
    cgroups.release(cgroup)


if __name__ == "__main__":
    main()
