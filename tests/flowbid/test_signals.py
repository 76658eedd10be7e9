import threading

import pytest

from flowbid import signals


def test_a_block_that_takes_too_long_is_interrupted():
    with pytest.raises(signals.Overdue), signals.limited(0.01):
        threading.Event().wait()


def test_ctrl_c_while_the_timer_starts_leaves_no_thread_to_wait_for(monkeypatch):
    class Interrupted(threading.Timer):
        def start(self):
            super().start()
            raise KeyboardInterrupt

    monkeypatch.setattr(threading, "Timer", Interrupted)
    with pytest.raises(KeyboardInterrupt), signals.limited(60):
        pass
    assert not any(isinstance(thread, Interrupted) for thread in threading.enumerate())
