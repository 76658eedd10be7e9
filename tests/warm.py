"""Forking `flowbid` from a process that has imported torch, which is most of a short run's time.

Each command still gets a process, a folder, an environment and streams of its own.
"""

import contextlib
import functools
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile


def run(arguments, folder, typed, python=sys.executable):
    """Return the command's exit status, output and errors."""
    server, line = _server(python)
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        streams[0].write(typed)
        streams[0].seek(0)
        order = json.dumps([arguments, str(folder), dict(os.environ)]).encode()
        try:
            socket.send_fds(line, [order], [stream.fileno() for stream in streams])
            status = int(line.recv(16))
        except BaseException:  # a time-out or Ctrl-C, which the command must not outlive
            os.killpg(server.pid, signal.SIGKILL)
            _server.cache_clear()
            raise
        for stream in streams:
            stream.seek(0)
        return status, streams[1].read(), streams[2].read()


@functools.cache
def _server(python):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        server = subprocess.Popen(
            [python, "-P", __file__],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PYTHONUNBUFFERED": ""},
            start_new_session=True,
        )
    return server, ours


def _await_order():
    """Serve until the tests end. Only a fork returns, made ready for its command."""
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        order, streams, _, _ = socket.recv_fds(line, 2**20, 3)
        if not order:
            os._exit(0)
        if not (pid := os.fork()):
            break
        for stream in streams:
            os.close(stream)
        line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    line.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    arguments, folder, environment = json.loads(order)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["flowbid", *arguments]


if __name__ == "__main__":
    from flowbid.cli import main
    from flowbid.scenario import loader

    loader.load("demo")  # which builds the settings' validators
    for module in "networkx", "scipy.optimize", "flowbid.sweep.warm":
        importlib.import_module(module)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # as a new interpreter has it
    _await_order()
    main.main()
