"""Starting the controller's process from init, and sending it orders."""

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
    """It speaks OpenFlow from init's namespace, and receives bids on `listener`, in its host's."""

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

    def start(self, previous: HandedOver | None = None) -> None:
        """`previous` is the state of the controller that this one takes over from."""
        scenario = self._experiment.scenario
        checkpoints = self._job.checkpoints
        launch_config = launch.LaunchConfig(
            network=self._job.network,
            settings=scenario.network.model_dump_json(),
            market=scenario.market.model_dump_json(),
            market_class=launch.name_of(type(scenario.market)),
            auctioneer_class=launch.name_of(self._experiment.market_kind.auctioneer),
            apps=[str(path) for path in scenario.network.apps],
            rounds=scenario.training.rounds,
            deadline=scenario.training.deadline,
            seed=scenario.seed,
            listener=self._listener.fileno(),
            vswitchd_socket=str(self._vswitchd_socket),
            startup_timeout=scenario.timeouts.startup,
            reply_timeout=self._experiment.reply_timeout,
            checkpoint=checkpoints.get(AUCTIONEER),
            handed_over=previous.state if previous else None,
            outside=previous.outside if previous else checkpoints.get(Outside.key(AUCTIONEER)),
        )
        self._channel, theirs = self._supervisor.open_channel()
        with theirs:
            self._programs.start(
                launch.PROCESS_NAME,
                launch.command(scenario.network.controller),
                may_exit=shell.STOPPED,
                env=os.environ | {launch.CHANNEL_VARIABLE: str(theirs.fileno())},
                pass_fds=(self._listener.fileno(), theirs.fileno()),
            )
        self._channel.send(launch_config)

    def send(self, order: Order) -> None:
        self._channel.send(order)
