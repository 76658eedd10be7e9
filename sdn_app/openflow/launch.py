"""How the controller's process is started, and what it is told. This part imports no framework."""

import sys
from pathlib import Path

from msgspec import Struct

from topology.network import Network

APPLICATION = "sdn_app.openflow.app"
OPENFLOW_PORT = 6653
CHANNEL_VARIABLE = "FLOWBID_CHANNEL"
RYU_MANAGER = Path(sys.prefix, "ryu", "bin", "ryu-manager")


class LaunchConfig(Struct, frozen=True):
    """`settings` and `market` are sections of the scenario, as JSON.

    `listener` is the auctioneer's socket, made in its host's namespace. A run that resumes has
    the state that was `kept`, with that `outside` the agent. A controller that takes over has the
    state of the one that `stopped`.
    """

    network: Network
    settings: str
    market: str
    rounds: int
    deadline: float | None
    seed: int
    listener: int
    vswitchd_socket: str
    startup_timeout: float
    reply_timeout: float
    kept: bytes | None
    outside: bytes | None
    stopped: bytes | None


def command(framework: str) -> list[str]:
    # Both would listen on every address by default.
    options = ["--ofp-listen-host=127.0.0.1", f"--ofp-tcp-listen-port={OPENFLOW_PORT}"]
    if framework == "ryu":
        return [str(RYU_MANAGER), *options, APPLICATION]
    return [sys.executable, "-m", "sdn_app.openflow.manager", *options]
