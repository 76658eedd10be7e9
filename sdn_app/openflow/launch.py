"""How the controller's process is started, and what it is told. This part imports no framework."""

import functools
import os
import socket
import sys
from pathlib import Path

from msgspec import Struct

from flowbid_core.notices import Order
from flowbid_core.wire import Channel
from topology.network import Network

APPLICATION = "sdn_app.openflow.app"
PROCESS_NAME = "the controller"
OPENFLOW_PORT = 6653
CHANNEL_VARIABLE = "FLOWBID_CHANNEL"
RYU_MANAGER = Path(sys.prefix, "ryu", "bin", "ryu-manager")


class LaunchConfig(Struct, frozen=True):
    """`settings` and `market` are sections of the scenario, as JSON. A class is `module:Class`.

    `apps` are the files of the user's applications. `listener` is the auctioneer's socket, made in
    its host's namespace. A run that resumes has a `checkpoint`, and a restarted controller the
    state that the last one `handed_over`. `outside` is what plug-ins keep outside the agent.
    """

    network: Network
    settings: str
    market: str
    market_class: str
    auctioneer_class: str
    apps: list[str]
    rounds: int
    deadline: float | None
    seed: int
    listener: int
    vswitchd_socket: str
    startup_timeout: float
    reply_timeout: float
    checkpoint: bytes | None
    handed_over: bytes | None
    outside: bytes | None


def name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def command(framework: str) -> list[str]:
    # Both would listen on every address by default.
    options = ["--ofp-listen-host=127.0.0.1", f"--ofp-tcp-listen-port={OPENFLOW_PORT}"]
    if framework == "ryu":
        return [str(RYU_MANAGER.with_name("python")), "-m", "sdn_app.openflow.run_ryu", *options]
    return [sys.executable, "-m", "sdn_app.openflow.run_os_ken", *options]


@functools.cache
def receive() -> tuple[LaunchConfig, Channel[Order]]:
    """In the controller's process: return its configuration, and its channel to the supervisor.

    It is cached since the framework creates the application, and passes it no arguments of ours.
    """
    sock = socket.socket(fileno=int(os.environ[CHANNEL_VARIABLE]))
    return Channel[LaunchConfig](sock, LaunchConfig).receive(), Channel[Order](sock, Order)
