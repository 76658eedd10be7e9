"""A run folder's report.html, at the end of the run or while it goes.

A page of a running run asks every second for the script report.live.js beside it, which a browser
allows from file://. The last version of that script holds the finished run, and ends the asking.
"""

import contextlib
import copy
import dataclasses
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from flowbid.report import of_run, page
from flowbid.report.document import Document
from flowbid.report.subject import Subject
from flowbid.results import Results
from flowbid.storage import folder
from flowbid.terminal import progress

PAGE, LIVE = "report.html", "report.live.js"
_PAUSE = 0.5
_REST = 20  # times as long as an update took, so that following costs a run 5% of a core at most


def save(path: Path, results: Results) -> None:
    document = of_run.document(Subject.of(path, results))
    folder.replace(path / PAGE, page.page(document))
    if (path / LIVE).exists():
        _offer(path, document)


@contextlib.contextmanager
def following(path: Path, results: Results) -> Iterator[None]:
    """Keep the page up with `results`, to which the caller adds. `save` must come after."""
    subject, done = Subject.of(path, results), threading.Event()

    def now() -> Document:
        held = copy.copy(results)
        held.rounds = list(results.rounds)
        return of_run.document(dataclasses.replace(subject, results=held), running=True)

    def follow(shown: int) -> None:
        pause = _PAUSE
        while not done.wait(pause):
            began = time.thread_time()
            if len(results.rounds) != shown:
                shown = len(results.rounds)
                with contextlib.suppress(OSError):  # a browser may hold the file; the next will do
                    _offer(path, now())
            pause = max(_PAUSE, _REST * (time.thread_time() - began))

    thread = threading.Thread(target=follow, args=[len(results.rounds)], daemon=True)
    first = now()
    _offer(path, first)
    folder.replace(path / PAGE, page.page(first))
    progress.say(f"Watch at {(path / PAGE).resolve().as_uri()}")
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _offer(path: Path, document: Document) -> None:
    script = f"offer({time.time() * 1000}, () => {{ {page.update(document)} }});\n"
    folder.replace(path / LIVE, script.encode())
