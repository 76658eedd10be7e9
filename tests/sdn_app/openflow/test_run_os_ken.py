"""The one patch of os-ken: that it works, and that it is still needed."""

import contextlib
import socket
import threading

from os_ken.controller.handler import DEAD_DISPATCHER

from sdn_app.openflow import run_os_ken

Datapath = run_os_ken.Datapath


@contextlib.contextmanager
def after_the_switch_left():
    """Yield os-ken's datapath and the thread that serves it, once it has read to the end."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        switch = socket.create_connection(server.getsockname())
        datapath = Datapath(*server.accept())
    receive = datapath._recv_loop
    received_all = threading.Event()

    def receive_and_tell():
        receive()
        received_all.set()

    datapath._recv_loop = receive_and_tell
    serving = threading.Thread(target=datapath.serve)
    serving.start()
    try:
        with switch:
            assert switch.recv(8), "os-ken says hello"
        received_all.wait()
        yield datapath, serving
    finally:
        datapath.send(b"", close_socket=True)  # which ends the sending thread
        serving.join()


def test_os_ken_alone_does_not_report_a_switch_that_left():
    """If this fails, the patch can go."""
    with after_the_switch_left() as (datapath, serving):
        serving.join(0.2)
        assert serving.is_alive()
        assert datapath.state != DEAD_DISPATCHER


def test_with_the_patch_it_does(monkeypatch):
    monkeypatch.setattr(Datapath, "_recv_loop", Datapath._recv_loop)  # to undo the patch
    run_os_ken._report_disconnections()
    with after_the_switch_left() as (datapath, _):
        assert datapath.state == DEAD_DISPATCHER
