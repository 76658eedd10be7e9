"""The Mininet CLI with flowbid's commands."""

from flowbid.backend import Driver
from flowbid.commands import Commands
from flowbid_core.errors import RunError, describe
from topology.emulation.cli import MininetCLI


class TestbedCLI(Commands, MininetCLI):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except RunError:
            raise
        except Exception as error:  # a stock command that trips must not cost the run
            print(f"*** {describe(error)}")
            return False
