"""The run folder: the names of its files, reading its record, and writing its results."""

import codecs
import contextlib
import csv
import io
import itertools
import json
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from flowbid.markets.installed import KINDS, AnyEvent
from flowbid.results import Results, exports
from flowbid_core.errors import InputError
from flowbid_core.events import FORMAT, Event, RunStarted

EVENTS = "events.jsonl"
SCENARIO = "scenario.yaml"
NETWORK = "network.json"
PREPARATION = "preparation.json"
FROZEN = "frozen.safetensors"
SUMMARY = "summary.json"
_RESULT_FILES = re.compile(
    r"scenario\.yaml|(summary|network|preparation)\.json|report\.(html|live\.js)"
    r"|(rounds|auctions|owners|links|consumers|targets|incidents|holdings)\.csv"
    r"|c\d+(\.safetensors|\.history\.csv)?|frozen\.safetensors"
)


class _Heading(msgspec.Struct):
    """What the first event of every format has."""

    format: int = 0
    version: str = ""

    @property
    def is_later(self) -> bool:
        return self.format > FORMAT


def require_unused(path: Path, started: RunStarted | None = None) -> None:
    """Refuse a folder in which a run would replace any file. `started` says what its market is."""
    try:
        present = [file.name for file in path.iterdir()]
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"cannot use {path} for results: {error.strerror}") from None
    if EVENTS in present:
        raise InputError(f"{path} already holds a run; choose another --out, or --resume it")
    own = _market_files(started) if started else set()
    if clashes := [name for name in present if name in own or _RESULT_FILES.fullmatch(name)]:
        raise InputError(f"{path} already holds {clashes[0]}; choose another --out")


def _market_files(started: RunStarted) -> set[str]:
    market = Results(started).market
    return {*market.tables(), *market.files()}


def files(path: Path) -> list[Path]:
    """Return those that a run has written, but for its checkpoints."""
    return [
        file for file in path.iterdir() if file.name == EVENTS or _RESULT_FILES.fullmatch(file.name)
    ]


def model_file(path: Path, consumer: str) -> Path:
    return path / f"{consumer}.safetensors"


def read(path: Path, whole: bool = True) -> Results:
    """Rebuild a run's results from its events. If `whole`, refuse a record that has lost some."""
    file = path / EVENTS
    # These come first, as the run may still be going.
    rounds, has_ended = _progress_in_results(path) if whole else (0, False)
    try:
        results = results_of(decode(path, file.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{file}: the record is damaged: a round lacks {error}") from None
    if len(results.rounds) < rounds or (has_ended and not results.ended):
        raise InputError(
            f"{file} was cut short: it has {len(results.rounds)} whole rounds and "
            f"{'an' if results.ended else 'no'} end, but the files beside it are of a run that "
            f"ended after {rounds}. They are left as they are; copy the record again, or move "
            f"{SUMMARY} and rounds.csv away"
        )
    return results


def _progress_in_results(path: Path) -> tuple[int, bool]:
    """Return how many rounds the tables and the summary have seen, and whether also the end."""
    rounds = 0
    has_ended = False
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # it can be made again
        seconds = json.loads((path / SUMMARY).read_bytes())["seconds"]
        rounds = len(seconds["rounds"])
        has_ended = seconds["total"] is not None
    with contextlib.suppress(OSError, ValueError, KeyError, csv.Error):
        table = csv.DictReader((path / "rounds.csv").read_text("utf-8-sig").splitlines())
        rounds = max(rounds, len({row["round"] for row in table if row["round"].isdecimal()}))
    return rounds, has_ended


def decode(path: Path, record: bytes) -> list[Event]:
    """Return the events of the run in `path`. A last line that a kill cut short is left out."""
    lines = record.removeprefix(codecs.BOM_UTF8).split(b"\n")
    events: list[Event] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            if not events and (heading := msgspec.json.decode(line, type=_Heading)).is_later:
                raise InputError(f"{path} was written by a later flowbid, {heading.version}")
            event = msgspec.json.decode(line, type=AnyEvent)
            events.append(event)
            if isinstance(event, RunStarted) and event.market not in KINDS:
                raise InputError(
                    f"{path} is of the market {event.market!r}, which is not installed"
                )
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if number == len(lines):
                break
            place = f"{path / EVENTS}, line {number}"
            raise InputError(f"{place}: the record is damaged: {error}") from None
    if not events or not isinstance(events[0], RunStarted):
        raise InputError(f"{path / EVENTS} holds no run")
    return events


def results_of(events: Sequence[Event]) -> Results:
    started, *later = events
    assert isinstance(started, RunStarted)
    results = Results(started)
    for event in later:
        results.add(event)
    return results


def command(*arguments: str | Path) -> str:
    """Return a command of ours as a user would type it."""
    return shlex.join(["flowbid", *map(str, arguments)])


def resume_command(path: Path) -> str:
    return command("run", "--resume", path)


def write_results(path: Path, results: Results) -> None:
    for name, (columns, rows) in exports.tables(results).items():
        replace(path / name, to_csv((columns, *rows)).encode())
    for name, text in results.market.files().items():
        replace(path / name, text.encode())
    replace(path / SUMMARY, json.dumps(exports.summary(results), indent=2).encode() + b"\n")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    return text.getvalue()


def as_text(cell: object) -> object:
    """Keep a spreadsheet from taking a user's label for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def as_given(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def new() -> Path:
    """Make a folder under runs/ that is named after the time."""
    stem = Path("runs", time.strftime("%Y-%m-%d-%H%M%S"))
    stem.parent.mkdir(exist_ok=True)
    path = stem
    attempts = itertools.count(2)
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            path = stem.with_name(f"{stem.name}-{next(attempts)}")
        else:
            return path


def replace(path: Path, content: bytes) -> None:
    with replacing(path, content):
        pass


@contextlib.contextmanager
def replacing(path: Path, content: bytes) -> Iterator[None]:
    """Write `content` aside now, and put it in place if the block ends well."""
    partial = partial_of(path)
    try:
        partial.write_bytes(content)
        yield
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def remove_folder(path: Path) -> None:
    """Remove it if it is there. It is renamed first, so that a kill leaves no half of it."""
    removed = path.with_name(f".{path.name}.removed")
    shutil.rmtree(removed, ignore_errors=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path.rename(removed))
