"""Runs flowbid as under sudo, for `nobody`: `python -m tests.as_if_sudo flowbid ARGUMENT...`

It must be started as root. So the sandbox's way under sudo is tested where there is no sudo.
"""

import os
import sys
from pathlib import Path

from flowbid.backends.mininet import job, privilege
from flowbid.cli.main import main
from tests.unprivileged import NOBODY, mount, reveal

if __name__ == "__main__":
    here = Path.cwd()
    os.unshare(os.CLONE_NEWNS)
    mount("--make-rprivate", "/")
    os.chown(here, NOBODY, NOBODY)
    places = here, Path(__file__).parent.parent, sys.prefix, sys.base_prefix
    reveal({path for place in places for path in (Path(place), Path(place).resolve())})
    os.chdir(here)
    os.environ["HOME"] = str(here)
    privilege.choose = lambda *_: privilege.Privilege("sudo")
    privilege.Privilege.sudo = lambda _: []
    job.User.current = lambda: job.User(NOBODY, NOBODY, [])
    del sys.argv[0]
    main()
