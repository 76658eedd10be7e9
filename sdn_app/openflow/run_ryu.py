"""Runs the applications on Ryu's own manager. Only Ryu's environment can import this."""

import sys

from ryu.cmd import manager
from ryu.lib import hub


def main() -> None:
    # The manager makes threads green before it imports applications, and so must we.
    hub.patch(thread=True)
    from sdn_app.openflow import launch, user_apps

    manager.main([*sys.argv[1:], launch.APPLICATION, *user_apps.load_all()])


if __name__ == "__main__":
    main()
