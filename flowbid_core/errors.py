"""The two ways in which flowbid fails, and how either is put into one line."""

import contextlib
import difflib
import signal
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

from flowbid_core.reading.spelling import fold, printable

_LONGEST = 1000
_IMPORT_MACHINERY = "<frozen importlib", str(Path(__file__).with_name("importing.py"))


class InputError(ValueError):
    """What was asked for cannot be started. Exit status 2; nothing has been written."""

    def __str__(self) -> str:
        """One short line that is safe to print, whatever of the input it quotes."""
        text = super().__str__()
        if len(text) > _LONGEST:
            text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
        return printable(text)


class RunError(Exception):
    """A run failed after it began. Exit status 1; finished rounds are saved.

    If an InputError was the cause, in whichever process, `refusal` has its text.
    """

    def __init__(self, cause: str, trace: str = "", refusal: str = "") -> None:
        super().__init__(cause)
        self.trace = trace
        self.refusal = refusal


def describe(error: BaseException) -> str:
    """Return an exception's type, text and origin as one line."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    frames = traceback.extract_tb(error.__traceback__)
    while frames and frames[-1].filename.startswith(_IMPORT_MACHINERY):
        frames.pop()
    if not frames or isinstance(error, SyntaxError):  # whose text has the place already
        return text
    return f"{text} ({frames[-1].filename}:{frames[-1].lineno})"


def describe_exit(status: int) -> str:
    """Say how a process ended, given its status as subprocess reports it."""
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def blame(name: str, error: BaseException) -> RunError:
    """Return the failure of a run in which `name` raised `error`."""
    if isinstance(error, RunError):
        return error
    trace = "".join(traceback.format_exception(error))
    refusal = str(error) if isinstance(error, InputError) else ""
    return RunError(f"{name} crashed: {describe(error)}", trace, refusal)


@contextlib.contextmanager
def blamed_on(key: str, action: str) -> Iterator[None]:
    """Turn whatever a user's code raises into one line about the key that names it."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{key}: cannot {action}: {describe(error)}") from error


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint for a name that is not among `choices`."""
    by_folded = {fold(choice): choice for choice in choices}
    if close := difflib.get_close_matches(fold(word[:100]), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]}?"
    shown = list(by_folded.values())[:20]
    more = ", ..." if len(by_folded) > len(shown) else ""
    return f"choose from {', '.join(shown)}{more}" if shown else "none is taken here"
