"""flowbid's own commands for `--cli`. They join Mininet's, or stand alone in the simulator."""

import cmd
import os
import signal
import sys
import threading
from collections.abc import Callable

from flowbid import signals
from flowbid.backends.driver import Driver
from flowbid.results import Round
from flowbid.terminal import tables, views
from flowbid.terminal.market import terminal_of
from flowbid_core.errors import suggest


class Commands(cmd.Cmd):
    driver: Driver
    _runner: threading.Thread | None = None
    _rounds_left = 0
    intro = "\nCommands: step [N], continue, auction, overlay, flows [SWITCH], cost, help, exit"

    def preloop(self) -> None:
        if not sys.stdin.isatty():
            self.prompt = ""  # it comes with the echo, or an incident could come between them

    def precmd(self, line: str) -> str:
        self.intro = ""  # the loop starts over after each Ctrl-C
        if not sys.stdin.isatty() and line != "EOF":  # a transcript shows what was asked
            print(f"{type(self).prompt}{line}\n", end="", flush=True)
        return super().precmd(line)

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        finally:
            sys.stdout.flush()

    def do_step(self, line: str) -> None:
        """Run one round, or N. Its overlay stays up. & keeps the prompt. Usage: step [N] [&]"""
        count = line.strip().removesuffix("&").strip() or "1"
        if count.isdecimal():
            self._run(int(count), line)
        else:
            print("usage: step [N] [&]")

    def do_continue(self, line: str) -> None:
        """Run the remaining rounds. Ctrl-C pauses after the current one. Usage: continue [&]"""
        self._run(sys.maxsize, line)

    def do_wait(self, _line: str) -> None:
        """Wait for the rounds that were started with &. Ctrl-C pauses after the current one."""
        with signals.handling(signal.SIGINT, self._pause):
            if self._runner:
                self._runner.join()

    def postloop(self) -> None:
        self._rounds_left = 0
        if not self.driver.injector.damage.unreachable_consumer():
            self.do_wait("")

    def do_auction(self, _line: str) -> None:
        """Show the last auction: who bid what, who won, and what they paid."""
        if self._last_round():
            tables.console().print(terminal_of(self.driver.results).auction())

    def do_overlay(self, _line: str) -> None:
        """Show the overlays that are up: each winner, and its route from its consumer."""
        if round := self._last_round():
            for part in round.parts.values():
                tables.console().print(views.overlay(part.overlay, self.driver.network))

    def do_cost(self, _line: str) -> None:
        """Show what rounds have cost, beside its prediction."""
        if self._last_round():
            tables.console().print(views.cost(self.driver.results))

    def do_flows(self, line: str) -> None:
        """Explain the rules of every switch, or of one by name or label. Usage: flows [SWITCH]"""
        network = self.driver.network
        wanted = line.strip().casefold()
        switches = [
            name
            for name, switch in network.switches.items()
            if wanted in ("", name, switch.label.casefold())
        ]
        if not switches:
            print(f"there is no switch {line.strip()}; {suggest(wanted, network.switches)}")
            return
        flows = self.driver.backend.flows()
        out = tables.console()
        for name in switches:
            rules = (flow for flow in flows if flow.switch == name)
            out.print(views.flows(network.title(name), rules, self.driver.results.measured), "")

    def _last_round(self) -> Round | None:
        if not self.driver.results.rounds:
            print("No round has run yet; type step.")
            return None
        return self.driver.results.rounds[-1]

    def _run(self, count: int, line: str) -> None:
        if self._runner and self._runner.is_alive():
            print("Rounds are running already; type wait.")
        elif consumer := self.driver.injector.damage.unreachable_consumer():
            print(f"No round can end while {consumer} is cut off from the auctioneer.")
        elif line.rstrip().endswith("&"):
            self._rounds_left = count
            self._in_background(self._run_rounds)
        else:
            self._rounds_left = count
            with signals.handling(signal.SIGINT, self._pause):
                self._run_rounds()

    def _in_background(self, work: Callable[[], None]) -> None:
        print("Only Mininet can run rounds while you type; leave out the &.")

    def _run_rounds(self) -> None:
        while self._rounds_left > 0 and not self.driver.results.complete:
            self._rounds_left -= 1
            self.driver.step()
        if self.driver.results.complete:
            print("The run is complete; exit saves its results.", flush=True)

    def _pause(self, _signal: int) -> None:
        """Stop after this round, since half a round cannot be undone."""
        self._rounds_left = 0
        os.write(1, b" Pausing after this round.\n")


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
