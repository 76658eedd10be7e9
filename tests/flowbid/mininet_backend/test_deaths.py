"""However a run dies, it says why if it can, and leaves nothing."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.mininet


def sandbox_of(live):
    return psutil.Process(live.process.pid).children(recursive=True)


def outside():
    """What a run must not change on the machine."""
    folders = [Path(folder) for folder in ("/run/lock", "/run/openvswitch", "/run/netns")]
    return {
        "interfaces": sorted(os.listdir("/sys/class/net")),
        "ports": {c.laddr for c in psutil.net_connections() if c.laddr.port in (6653, 7100, 7101)},
        "files": [sorted(folder.glob("*")) for folder in folders],
        "mounts": Path("/proc/self/mounts").read_text(),
        "limits": [Path(f"/proc/sys/net/core/{n}mem_max").read_text() for n in "rw"],
    }


def assert_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=10)
    # An orphan stays a zombie where process 1 does not reap, as in some containers.
    assert [p.cmdline() for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []


def kill(process):
    sudo = ["sudo"] if os.geteuid() else []
    subprocess.run([*sudo, "sh", "-c", 'kill -9 "$0"', str(process.pid)], check=True)


@pytest.mark.parametrize("moment", ["while starting", "in a round", "at the prompt"])
def test_kill_9_leaves_no_process_interface_or_socket(flowbid, any_user, moment):
    before = outside()
    live = flowbid.start("--cli" if moment == "at the prompt" else "training.rounds=10000")
    if moment == "while starting":
        live.read_until("Starting Mininet")
        while len(sandbox_of(live)) < 8:
            assert live.process.poll() is None
    elif moment == "in a round":
        live.read_until("Round 2")
    else:
        live.ask("o1 sleep 1000 &")
    processes, own_socket = sandbox_of(live), f"@flowbid-{live.process.pid}-"
    assert own_socket in Path("/proc/net/unix").read_text()
    live.process.kill()
    assert len(processes) >= 5
    assert_gone(processes)
    assert own_socket not in Path("/proc/net/unix").read_text()
    assert outside() == before


@pytest.mark.parametrize(
    ("word", "position", "said"),
    [
        ("flowbid.backends.mininet.init", -7, "c1 was killed by signal 9"),
        ("sdn_app.openflow.run_os_ken", 0, "the controller was killed by signal 9"),
        ("ovs-vswitchd", 0, "ovs-vswitchd was killed by signal 9"),
        ("flowbid.backends.mininet.init", 0, "the sandbox "),
        ("flowbid.backends.mininet.init", 1, "the sandbox "),
    ],
    ids=["the consumer", "the controller", "the switch", "unshare", "init"],
)
def test_a_death_ends_the_run_with_its_cause_even_at_the_prompt(flowbid, word, position, said):
    live = flowbid.start("--cli")
    live.ask("step")
    processes = sorted(sandbox_of(live), key=lambda process: (process.create_time(), process.pid))
    kill([process for process in processes if word in process.cmdline()][position])
    run = live.wait()
    assert run.status == 1
    assert said in run.err.splitlines()[-1]  # unshare may have a word of its own first
    assert (run.summary["status"], run.consumer["rounds"]) == ("failed", 1)
    assert_gone(processes)


def test_a_stalled_plugin_ends_the_run(flowbid):
    flowbid.write("slow.py", "import time\nclass Slow:\n def bid(self, *_): time.sleep(999)")
    run = flowbid.run("market.strategy=slow.py:Slow", "timeouts.round=1s")
    assert "round 1 did not end in 1s" in run.error(1)


def test_ctrl_c_stops_the_run_and_keeps_its_rounds(flowbid, any_user):
    live = flowbid.start("training.rounds=10000")
    live.read_until("Round 2")
    processes = sandbox_of(live)
    live.process.send_signal(signal.SIGINT)
    run = live.finish()
    assert (run.status, run.err, run.summary["status"]) == (130, "", "stopped")
    assert run.consumer["rounds"] >= 1
    assert_gone(processes)
