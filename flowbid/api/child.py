"""The process of a run that Python started. One file holds its job, and another takes its failure.

It stops, and saves its finished rounds, when its input ends. So it cannot outlive its caller.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from flowbid import exiting, signals
from flowbid_core.errors import InputError, RunError, blame


def main(job_file: Path, failure: Path) -> int:
    began = time.monotonic()
    job = json.loads(job_file.read_text())
    # The caller decides what Ctrl-C means. A handler, unlike SIG_IGN, is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    signals.raise_on_termination()
    caller_pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_stop_with_caller, args=[caller_pipe], daemon=True).start()
    try:
        from flowbid import launch
        from flowbid.scenario import loader
        from flowbid.scenario.model import resolve

        experiment = resolve(loader.load(job["scenario"], job["overrides"]))
        options = launch.RunOptions(out=Path(job["out"]), **job["options"])
        launch.run(experiment, options, began)
    except signals.Terminated:
        error: Exception = RunError("the run was told to stop")
    except InputError as refusal:
        error = refusal
    except Exception as crash:
        error = blame("flowbid", crash)
    else:
        return 0
    failure.write_text(json.dumps([" ".join(str(error).split()), getattr(error, "trace", "")]))
    return 2 if isinstance(error, InputError) else 1


def _stop_with_caller(caller_pipe: int) -> None:
    os.read(caller_pipe, 1)
    signals.send_to_self(signal.SIGTERM)


if __name__ == "__main__":
    with exiting.briskly():
        sys.exit(main(*map(Path, sys.argv[1:])))
