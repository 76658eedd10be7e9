"""The test runner's threads would keep twins from being forked, so each test runs a script."""

import contextlib
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks twins")

PRELUDE = """
import os, signal, threading, time
import numpy as np, psutil
from fl_nodes.training.learner import Local
from fl_nodes.twins import Job, Twins
from flowbid_core import cores, forking
from flowbid_core.messages import Task

cores.limit(2)
children = psutil.Process().children
job, weights = Job("o1", 1, Task("mlp", 0, 1, 1, 0.1), True), np.float32([1, 2])
"""


def start(script, **options):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.Popen(command, cwd=ROOT, **options)


def passes(script):
    process = start(script, stderr=subprocess.PIPE, text=True)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)


@pytest.mark.parametrize("trainer", ["sgd", "fedprox"], ids=["by hand", "by autograd"])
def test_a_twin_gives_the_bits_and_the_errors_that_a_thread_does(trainer):
    passes(f"""
        import msgspec, pytest
        from fl_nodes.workload import Workload
        from flowbid.scenario import loader
        from flowbid.scenario.model import resolve

        changes = ["data.dataset=examples/spirals.py:Spirals", "training.trainer={trainer}"]
        scenario = resolve(scenario_file.load("small", changes)).scenario
        workload = Workload(0, scenario.data, scenario.training, ["o1"])

        def train(**changes):
            task = msgspec.structs.replace(workload.task, **changes)
            local = workload.train("o1", workload.trainer("o1"), 1, workload.fresh(0), task, True)
            return local.update.tobytes(), local.quality

        here, twins = train(epochs=20), workload.fork_twins()
        began, own = cores.cpu_seconds(), time.thread_time()
        assert train(epochs=20) == here
        assert cores.cpu_seconds() - began > 2 * (time.thread_time() - own)
        with pytest.raises(ZeroDivisionError):
            train(batch_size=0)
        assert train(epochs=20) == here
        twins.close()
        assert not children()
    """)


def test_a_twin_holds_no_file_outlasts_ctrl_c_and_is_not_missed():
    passes("""
        twins = Twins()
        forking.Sentry(target=threading.Event().wait, daemon=True).start()
        with open(os.devnull):
            twins.fork(lambda job, weights: Local(weights * 2, job.round), 2)
        [twin] = children()
        first = twins.do(job, weights)
        assert twin.num_fds() == 1
        twin.send_signal(signal.SIGINT)
        assert twins.do(job, weights + 1).update.tolist() == [4, 6]
        assert (first.update.tolist(), first.quality) == ([2, 4], 1)
        twin.kill()
        assert twins.do(job, weights) is twins.do(job, weights) is None
        twins.close()

        done = threading.Event()
        threading.Thread(target=done.wait).start()
        twins.fork(print, 2)
        done.set()
        assert not children()
    """)


def test_a_busy_twin_ends_with_its_parent():
    script = """
        def work(job, weights):
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)

        twins = Twins()
        twins.fork(work, 2)
        print(children()[0].pid, flush=True)
        input()
        twins.do(job, weights)
    """
    with start(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        twin = psutil.Process(int(parent.stdout.readline()))
        parent.communicate(b"\n", timeout=60)
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while twin.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
