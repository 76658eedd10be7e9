"""Reading text, and finding whose it is: a speaker's, a file's, or nobody's."""

import re
from collections import defaultdict
from pathlib import Path

from fl_nodes.datasets import folders
from fl_nodes.datasets.text_encoding import normalised
from flowbid_core.errors import InputError
from flowbid_core.reading.files import as_utf8, read_bytes, unzipped
from flowbid_core.reading.spelling import printable

NOBODY = ""
_MOST_MIB = 32
_KIND = "text file"

_COLON = ":\N{FULLWIDTH COLON}"
_NAME = rf'[ \t]*+(?P<name>\d{{0,3}} ?[^\W\d_][^\n{_COLON},;!?"]{{0,39}}+)[{_COLON}]'
_PARAGRAPH = "\n\n"
_LINE = "\n"
_LAYOUTS = (
    (_PARAGRAPH, rf"{_NAME}$"),
    (_PARAGRAPH, r"[ \t]*+(?P<name>[A-Z][A-Z '-]{1,39})\.$"),
    (_LINE, rf"{_NAME}(?!\d|//)[ \t]*"),
    (_PARAGRAPH, rf"{_NAME}(?!\d|//)[ \t]*"),
)
"""Where a speech may begin, and its heading. The first that fits most such places is taken."""


def texts_by_owner(path: Path, speakers: bool | None) -> dict[str, str]:
    """Text with no owner is that of NOBODY. With `speakers` None, the layout decides."""
    if path.is_dir():
        if speakers:
            raise InputError("data.dataset.speakers: in a folder, the files are the owners")
        return _by_file(path)
    text = _read(path)
    by_speaker = {} if speakers is False else _by_speaker(text)
    if speakers and not by_speaker:
        raise InputError(
            f"data.dataset.speakers: most lines or paragraphs of {path} must begin with a "
            "speaker's name, as in `ROMEO:`"
        )
    return by_speaker or {NOBODY: text}


def _read(path: Path) -> str:
    content = unzipped(read_bytes(path, _KIND, _MOST_MIB), path, _KIND, _MOST_MIB)
    text = as_utf8(content, path).decode()
    if "\0" in text:
        raise InputError(f"data.path: {path} is not plain text")
    lines = (line.rstrip(" \t") for line in normalised(text).split("\n"))
    return "\n".join(lines).strip("\n")


def _by_file(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folders.visible(folder) if path.suffix.lower() == ".txt")
    if not files:
        raise InputError(f"data.path: {folder} has no .txt file")
    if sum(file.stat().st_size for file in files) > _MOST_MIB << 20:
        raise InputError(f"data.path: {folder} holds over the limit of {_MOST_MIB} MiB of text")
    texts = {printable(file.stem): _read(file) for file in files}
    if len(texts) < len(files):
        raise InputError(f"data.path: two files in {folder} name the same owner")
    if empty := [name for name, text in texts.items() if not text]:
        raise InputError(f"data.path: the file of {empty[0]} in {folder} is empty")
    return texts if len(texts) > 1 else {NOBODY: texts.popitem()[1]}


def _by_speaker(text: str) -> dict[str, str]:
    """Return each speaker's speeches without their headings, or nothing if these are not such."""
    text = _PARAGRAPH + text
    for start, heading in _LAYOUTS:
        _, *parts = re.split(start + heading, text, flags=re.MULTILINE)
        places = len(re.findall(rf"{start}(?=.)", text))
        if 2 * len(parts[::2]) <= places:
            continue
        speeches = defaultdict(list)
        for name, speech in zip(parts[::2], parts[1::2], strict=True):
            if speech.strip():
                speeches[printable(name)].append(speech.strip("\n"))
        if len(speeches) > 1:
            return {name: "\n\n".join(own) for name, own in speeches.items()}
    return {}
