"""flowbid's own commands for `--cli`. They join Mininet's, or stand alone in the simulator."""

import cmd
import os
import signal
import sys

from flowbid import signals, tables, views
from flowbid.backend import Driver
from flowbid.results import Round
from flowbid_core.errors import suggest


class Commands(cmd.Cmd):
    driver: Driver
    intro = "\nCommands: step [N], continue, auction, overlay, flows [SWITCH], cost, help, exit"

    def precmd(self, line: str) -> str:
        self.intro = ""  # the loop starts over after each Ctrl-C
        if not sys.stdin.isatty() and line != "EOF":
            print(line, flush=True)  # so that a transcript shows what was asked
        return super().precmd(line)

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        finally:
            sys.stdout.flush()

    def do_step(self, line: str) -> None:
        """Play one round, or N. Its overlay then stays up. Usage: step [N]"""
        count = line.strip() or "1"
        if count.isdecimal():
            self._play(int(count))
        else:
            print("usage: step [N]")

    def do_continue(self, _line: str) -> None:
        """Play the remaining rounds. Ctrl-C pauses after the current one."""
        self._play(sys.maxsize)

    def do_auction(self, _line: str) -> None:
        """Show the last auction: who bid what, who won, and what they paid."""
        if self._last_round():
            tables.console().print(views.auction(self.driver.results))

    def do_overlay(self, _line: str) -> None:
        """Show the overlays that are up: each winner, and its route from its consumer."""
        if round := self._last_round():
            for share in round.shares.values():
                tables.console().print(views.overlay(share.overlay, self.driver.network))

    def do_cost(self, _line: str) -> None:
        """Show what rounds have cost, beside its prediction."""
        if self._last_round():
            tables.console().print(views.cost(self.driver.results))

    def do_flows(self, line: str) -> None:
        """Explain the rules of every switch, or of one by name or label. Usage: flows [SWITCH]"""
        network, wanted = self.driver.network, line.strip().casefold()
        switches = [
            name
            for name, switch in network.switches.items()
            if wanted in ("", name, switch.label.casefold())
        ]
        if not switches:
            print(f"there is no switch {line.strip()}; {suggest(wanted, network.switches)}")
            return
        flows, out = self.driver.backend.flows(), tables.console()
        for name in switches:
            rules = (flow for flow in flows if flow.switch == name)
            out.print(views.flows(network.title(name), rules, self.driver.results.measured), "")

    def _last_round(self) -> Round | None:
        if not self.driver.results.rounds:
            print("No round has been played yet; type step.")
            return None
        return self.driver.results.rounds[-1]

    def _play(self, count: int) -> None:
        def pause(_number: int) -> None:  # half a round cannot be taken back
            nonlocal count
            count = 0
            os.write(1, b" Pausing after this round.\n")

        with signals.handling(signal.SIGINT, pause):
            while count > 0 and not self.driver.results.complete:
                count -= 1
                self.driver.step()
        if self.driver.results.complete:
            print("The run is complete; exit saves its results.")


class SimulatorCLI(Commands):
    prompt = "flowbid> "

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver = driver

    def run(self) -> None:
        while True:
            try:
                return self.cmdloop()
            except KeyboardInterrupt:
                print("\nInterrupt")

    def precmd(self, line: str) -> str:
        return super().precmd(line).partition("#")[0]

    def emptyline(self) -> bool:
        return False

    def default(self, line: str) -> None:
        print(f"*** Unknown command: {line} (Mininet's commands need a run without --simulate)")

    def do_exit(self, _line: str) -> bool:
        """End the run, and save its results."""
        return True

    do_quit = do_EOF = do_exit
