"""Reading a user's file, up to a limit."""

import codecs
import gzip
import io
import os
import re
import zlib
from pathlib import Path

from flowbid_core.errors import InputError

_HIDDEN = re.compile(r"(\.|~\$|readme|licen[cs]e).*|.*~|thumbs\.db|desktop\.ini", re.IGNORECASE)


def expanded(path: str | Path) -> Path:
    """Unlike `Path.expanduser`, leave alone a `~` that names no user, as in Excel's `~$a.csv`."""
    return Path(os.path.expanduser(path))


def files_at(path: Path) -> list[Path]:
    """Return a file, or a folder's files in order of name, less hidden ones and its README."""
    if not os.path.isdir(path):
        return [path]
    try:
        names = sorted(entry.name for entry in os.scandir(path) if not entry.is_dir())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return [path / name for name in names if not _HIDDEN.fullmatch(name)]


def version_of(path: Path) -> object:
    """Return what differs once a file has been written again, for the key of a cache."""
    if not os.path.isfile(path):
        return None
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


def read_bytes(path: Path, kind: str, most_mib: int) -> bytes:
    """`kind` is what the file should be, such as `scenario`. It may be a pipe."""
    limit = most_mib << 20
    try:
        with open(path, "rb") as file:
            too_long = os.fstat(file.fileno()).st_size > limit
            content = b"" if too_long else file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"there is no file {path}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_long or len(content) > limit:
        raise InputError(f"{path} is larger than a {kind} may be ({most_mib} MiB)")
    return content


def unzipped(content: bytes, path: Path, kind: str, most_mib: int) -> bytes:
    """Return a file's content, unpacked if it is gzipped."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read((most_mib << 20) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot unpack {path}: {error}") from None
    if len(content) > most_mib << 20:
        raise InputError(f"{path} is larger than a {kind} may be ({most_mib} MiB) once unpacked")
    return content


def as_utf8(content: bytes, path: Path) -> bytes:
    """Take UTF-8, or UTF-16 with a byte-order mark, which Excel calls Unicode text."""
    if content.isascii():
        return content
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return _decode(content, path, "utf-16" if is_wide else "utf-8-sig").encode()


def read_text(path: Path, kind: str, most_mib: int) -> str:
    return _decode(read_bytes(path, kind, most_mib), path, "utf-8-sig")


def _decode(content: bytes, path: Path, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save it as such") from None
