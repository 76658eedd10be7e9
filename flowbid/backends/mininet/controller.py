"""Init's hold on the controller's process."""

import os
import socket
from pathlib import Path

from flowbid.backends.mininet.job import SandboxJob
from flowbid.backends.mininet.programs import Programs
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid.scenario.model import Experiment
from flowbid_core.messages import AUCTIONEER
from flowbid_core.notices import HandedOver, Order
from flowbid_core.state import Outside
from flowbid_core.transport import shell
from sdn_app.openflow import launch


class ControllerProcess:
    """It speaks OpenFlow from init's namespace, and hears bids on `listener`, in its host's."""

    def __init__(
        self,
        job: SandboxJob,
        experiment: Experiment,
        supervisor: Supervisor,
        programs: Programs,
        listener: socket.socket,
        vswitchd_socket: Path,
    ) -> None:
        self._job = job
        self._experiment = experiment
        self._supervisor = supervisor
        self._programs = programs
        self._listener = listener
        self._vswitchd_socket = vswitchd_socket

    def start(self, stopped: HandedOver | None = None) -> None:
        """`stopped` is the state of the controller that this one takes over from."""
        scenario = self._experiment.scenario
        launch_config = launch.LaunchConfig(
            self._job.network,
            scenario.network.model_dump_json(),
            scenario.market.model_dump_json(),
            scenario.training.rounds,
            scenario.training.deadline,
            scenario.seed,
            self._listener.fileno(),
            str(self._vswitchd_socket),
            scenario.timeouts.startup,
            self._experiment.reply_timeout,
            self._job.kept.get(AUCTIONEER),
            stopped.outside if stopped else self._job.kept.get(Outside.key(AUCTIONEER)),
            stopped.state if stopped else None,
        )
        self._channel, theirs = self._supervisor.open_channel()
        with theirs:
            self._programs.start(
                "the controller",
                launch.command(scenario.network.controller),
                may_exit=shell.STOPPED,
                env=os.environ | {launch.CHANNEL_VARIABLE: str(theirs.fileno())},
                pass_fds=(self._listener.fileno(), theirs.fileno()),
            )
        self._channel.send(launch_config)

    def send(self, order: Order) -> None:
        self._channel.send(order)
