"""Runs the applications on os-ken, which comes without a launcher."""

import sys

from os_ken import cfg
from os_ken.base.app_manager import AppManager
from os_ken.controller.controller import Datapath

from sdn_app.openflow import launch, user_apps


def _report_disconnections() -> None:
    """Patch os-ken 5.0 to send DEAD_DISPATCHER when a switch's connection closes, as Ryu does.

    `Datapath.serve` first joins the sending thread, which waits for a next message and which
    `hub.kill` does not stop. There is no hook between the two. Echo requests would wake the
    thread, but only after their interval, and they would load every switch. A test fails
    once os-ken does without this.
    """
    receive = Datapath._recv_loop

    def receive_then_close(datapath: Datapath) -> None:
        try:
            receive(datapath)
        finally:
            datapath.close()

    Datapath._recv_loop = receive_then_close


def main() -> None:
    _report_disconnections()
    applications = [launch.APPLICATION, *user_apps.load_all()]
    cfg.CONF(args=sys.argv[1:], project="os_ken", default_config_files=[])
    AppManager.run_apps(applications)


if __name__ == "__main__":
    main()
