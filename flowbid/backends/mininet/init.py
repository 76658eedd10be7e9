"""Process 1 of the sandbox. Its argument is the descriptor of its socket to the launcher."""

import os
import signal
import socket
import sys
import threading
import time
from typing import Any

from flowbid.backends.driver import Driver, Timeline
from flowbid.backends.mininet.job import SandboxJob
from flowbid.backends.mininet.startup import bring_up
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid.results import Results
from flowbid.scenario.model import Experiment, Scenario
from flowbid_core.notices import Notice
from flowbid_core.wire import Channel
from topology.emulation import system


def main() -> None:
    # The launcher decides what Ctrl-C means. A handler, unlike SIG_IGN, is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    sock = socket.socket(fileno=int(sys.argv[1]))
    sock.set_inheritable(False)
    launcher = Channel[Any](sock, SandboxJob)
    job: SandboxJob = launcher.receive()
    captures = system.receive_socket(sock)
    del os.environ["GLIBC_TUNABLES"]  # which was for this process and its forks
    experiment = Experiment(Scenario.model_validate_json(job.scenario), job.network)
    results = Results(job.started)
    for event in job.past:
        results.add(event)
    results.forgetful = not job.cli
    sink_lock = threading.Lock()

    def sink(notice: Notice) -> None:
        with sink_lock:
            launcher.send(notice)
            results.add(notice)
            if job.cli:
                progress.tell(notice, results)

    if job.cli:
        from flowbid.terminal import progress

        progress.say(progress.announce(job.network, measured=True))
    supervisor = Supervisor(launcher, Timeline(sink, time.monotonic))
    try:
        testbed = bring_up(job, experiment, supervisor, captures)
        driver = Driver(experiment, testbed, results)
        testbed.on_fault = driver.injector.record
        if job.cli:
            from flowbid.backends.mininet.cli import TestbedCLI

            signal.signal(signal.SIGINT, signal.default_int_handler)
            TestbedCLI(driver, supervisor.fail).open(testbed.emulation.net)
        else:
            driver.finish()
    except BaseException as error:
        supervisor.fail(error)
    supervisor.end(0)


if __name__ == "__main__":
    main()
