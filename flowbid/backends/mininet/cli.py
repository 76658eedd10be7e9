"""The Mininet CLI with flowbid's commands."""

import threading
from collections.abc import Callable

from flowbid.backends.commands import Commands
from flowbid.backends.driver import Driver
from flowbid_core.errors import RunError, describe
from flowbid_core.events import FaultKind, Incident
from topology.emulation.cli import MininetCLI


class TestbedCLI(Commands, MininetCLI):
    def __init__(self, driver: Driver, fail: Callable[[BaseException], object]) -> None:
        self.driver = driver
        self._fail = fail

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except RunError:
            raise
        except Exception as error:  # an error in a stock command must not end the run
            print(f"*** {describe(error)}")
            return False

    def do_switch(self, line: str) -> None:
        """Stop or start a switch. Usage: switch NAME {start|stop}"""
        super().do_switch(line)
        match line.split():
            case name, "start" | "stop" as verb if name in self.driver.network.switches:
                kind: FaultKind = "switch_up" if verb == "start" else "switch_down"
                self.driver.injector.record(Incident(kind, name))

    def _in_background(self, work: Callable[[], None]) -> None:
        threading.excepthook = lambda thread: self._fail(thread.exc_value or SystemExit())
        self._runner = threading.Thread(target=work, daemon=True)
        self._runner.start()
