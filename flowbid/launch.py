"""One run from the launcher's side: check everything, claim the folder, run, and save."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from flowbid import signals
from flowbid.backends.commands import SimulatorCLI
from flowbid.backends.driver import Driver, Sink
from flowbid.backends.mininet import requirements
from flowbid.report import files
from flowbid.results import Results, untrained
from flowbid.scenario.model import Experiment
from flowbid.storage import folder, models
from flowbid.storage.checkpoints import FOLDER, Checkpoints
from flowbid.storage.recorder import Recorder
from flowbid.storage.resume import FinishedRounds, is_finished, origin_of, recover
from flowbid.terminal import progress, tables
from flowbid.terminal.market import terminal_of
from flowbid_core import memory
from flowbid_core.errors import InputError, RunError, blame
from flowbid_core.events import NetworkUp, RoundEnded, RunEnded
from flowbid_core.notices import Notice

_RunRounds = Callable[[Path, Sink], None]
"""Runs the remaining rounds of the run in a folder."""


@dataclass(frozen=True)
class RunOptions:
    simulate: bool = False
    cli: bool = False
    out: Path | None = None
    report: bool = True
    watch: bool = False

    def __post_init__(self) -> None:
        if self.watch and not self.report:
            raise InputError("--watch follows the run in report.html, which --no-report skips")


def run(experiment: Experiment, options: RunOptions, began: float) -> Results:
    """Run an experiment and save its results, whatever ends it. `began` is on the monotonic clock.

    InputError comes before anything is written. RunError and KeyboardInterrupt come after the
    finished rounds are saved.
    """
    started = experiment.opening("simulator" if options.simulate else "mininet")
    if options.out:
        folder.require_unused(options.out, started)
    finished = FinishedRounds(started)
    origin = origin_of(experiment)
    results = finished.results()
    with _backend(experiment, options, finished, results, began) as run_rounds:
        recorder = Recorder.create(options.out, experiment, origin, started, began)
        with contextlib.closing(recorder):
            return _record(experiment, options, recorder, results, run_rounds)


def resume(path: Path, options: RunOptions, began: float) -> Results:
    """Continue from the last whole round of the run in `path`, on its own backend. As `run`."""
    # After a loss of power, an earlier checkpoint may agree with a record that is cut short.
    results = folder.read(path, whole=not any((path / FOLDER).glob("round-*")))
    if options.simulate and results.measured:
        raise InputError(f"--simulate: the run in {path} began in Mininet, and must end there")
    if is_finished(path, results):
        progress.say(f"The run in {path} is complete already.")
        return results
    options = replace(options, simulate=not results.measured)
    with contextlib.ExitStack() as stack:
        try:
            checkpoints = stack.enter_context(contextlib.closing(Checkpoints(path)))
            experiment, saved, finished = recover(path, checkpoints)
            recorder = Recorder(path, checkpoints, saved, began)
        except OSError as error:
            raise InputError(f"cannot use {error.filename or path}: {error.strerror}") from None
        stack.callback(recorder.close)
        results = finished.results()
        if results.complete:  # it died while it wrote its results
            return _finish(experiment, options, recorder, results, None)
        run_rounds = stack.enter_context(_backend(experiment, options, finished, results, began))
        progress.say(f"Resuming {path} at round {saved.round + 1}")
        return _record(experiment, options, recorder, results, run_rounds)


@contextlib.contextmanager
def _backend(
    experiment: Experiment,
    options: RunOptions,
    finished: FinishedRounds,
    results: Results,
    began: float,
) -> Iterator[_RunRounds]:
    """Yield what runs the remaining rounds, having refused whatever can be foreseen."""
    if options.simulate:
        if experiment.scenario.network.apps:
            raise InputError("network.apps: a Ryu application needs a run without --simulate")
        if experiment.scenario.network.capture:
            raise InputError("network.capture: only a run without --simulate has packets")
        yield lambda _, sink: _simulate(experiment, options.cli, finished, results, began, sink)
        return
    privilege = requirements.require_mininet(experiment)
    from flowbid.backends.mininet.launcher import Sandbox  # needs Linux

    with contextlib.closing(Sandbox(privilege, options.cli)) as sandbox:
        yield functools.partial(sandbox.run, experiment, finished, began)


def _record(
    experiment: Experiment,
    options: RunOptions,
    recorder: Recorder,
    results: Results,
    run_rounds: _RunRounds,
) -> Results:
    results.forgetful = not (options.cli or options.watch)
    # Mininet's CLI has the terminal, and prints the rounds itself.
    silent = options.cli and not options.simulate

    def sink(notice: Notice) -> None:
        with signals.held() if isinstance(notice, RoundEnded) else contextlib.nullcontext():
            recorder.add(notice)
            results.add(notice)
        if not silent:
            progress.tell(notice, results)

    failure: RunError | None = None
    try:
        if not silent:
            progress.say(progress.announce(experiment.network, results.measured))
        with files.following(recorder.path, results) if options.watch else contextlib.nullcontext():
            run_rounds(recorder.path, sink)
    except Exception as error:
        failure = blame("flowbid", error)
        if recorder.touched:
            raise failure from None
        if failure.refusal:
            raise InputError(f"cannot resume {recorder.path}: {failure.refusal}") from None
        raise RunError(f"cannot resume {recorder.path}: {failure}", failure.trace) from None
    finally:
        if recorder.touched:
            results = _finish(experiment, options, recorder, results, failure)
    return results


def _finish(
    experiment: Experiment,
    options: RunOptions,
    recorder: Recorder,
    results: Results,
    failure: RunError | None,
) -> Results:
    """Write the results, and return them with every round, even those that were forgotten."""
    if failure:
        ended = RunEnded("failed", recorder.seconds, str(failure), failure.trace or None)
    else:
        ended = RunEnded("completed" if results.complete else "stopped", recorder.seconds)
    with signals.held(), recorder.writing():
        recorder.add(ended)
        results.add(ended)
        if len(results.rounds) < results.last_round:
            results = folder.read(recorder.path)
        folder.write_results(recorder.path, results)
        if options.report:
            files.save(recorder.path, results)
        if not failure:
            models.save_last(recorder.path, experiment.scenario)
        if ended.status == "completed":
            recorder.finish()
    if results.scored:
        progress.say(tables.rendered(terminal_of(results).closing()))
    for line in untrained.lines(results):
        progress.say(f"\n{line}")
    if ended.status == "stopped":
        progress.say(f"\nTo go on: {folder.resume_command(recorder.path)}")
    took = f"{ended.status.capitalize()} after {ended.seconds:.1f} s"
    progress.say(f"\n{took}. Results are in {recorder.path}")
    return results


def _simulate(
    experiment: Experiment,
    cli: bool,
    finished: FinishedRounds,
    results: Results,
    began: float,
    sink: Sink,
) -> None:
    with memory.lasting():  # torch, which a Mininet launcher never needs
        import fl_nodes.agents.factory  # noqa: F401
        from flowbid.backends.simulator import Simulator

    with contextlib.closing(Simulator(experiment, sink, finished.states)) as simulator:
        sink(NetworkUp(time.monotonic() - began))
        driver = Driver(experiment, simulator, results)
        if cli:
            SimulatorCLI(driver).run()
        else:
            driver.finish()
