"""The user's cache of downloads and unpacked archives.

A file or a folder gets its name here only once it is whole, so runs may fill it side by side.
"""

import hashlib
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import platformdirs

from flowbid_core import seeds
from flowbid_core.errors import InputError

ARCHIVES = ".zip", ".tar", ".tar.gz", ".tgz"
_MOST_GIB = 64
_MOST_FILES = 2_000_000
_UNPACKING_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    RuntimeError,  # a password, or an unknown compression
)


def folder(name: str) -> Path:
    return platformdirs.user_cache_path("flowbid") / name


def download(url: str, md5: str, into: Path) -> Path:
    """Return the file, which is fetched unless it is there with the right checksum."""
    file = into / url.rpartition("/")[2]
    if file.is_file() and _md5(file) == md5:
        return file
    import pooch  # slow to import, and seldom needed

    try:
        into.mkdir(parents=True, exist_ok=True)
        pooch.retrieve(url, f"md5:{md5}", file.name, into)
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        damaged = " in place of the damaged copy" if file.exists() else ""
        raise InputError(
            f"cannot download {url} ({cause}); put it in {into}{damaged}, or set data.path"
        ) from error
    return file


def unpacked(archive: Path) -> Path:
    """Return a folder with the content of the user's archive, as that is now."""
    status = archive.stat()
    key = seeds.derive(0, str(archive), status.st_size, status.st_mtime_ns)
    target = folder("unpacked") / f"{key:x}"
    return target if target.is_dir() else unpack(archive, target)


def unpack(archive: Path, target: Path) -> Path:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            content = Path(scratch, "content")
            content.mkdir()
            _extract(archive, content)
            content.rename(target)
    except _UNPACKING_ERRORS as error:
        if not target.is_dir():  # or else another run was quicker
            cause = str(error).partition("\n")[0]
            raise InputError(f"cannot unpack {archive}: {cause}") from error
    return target


def _extract(archive: Path, into: Path) -> None:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            _check_size(len(members), sum(member.file_size for member in members))
            zipped.extractall(into)  # which keeps each name within the folder
        return
    size = 0
    with tarfile.open(archive) as tar:
        for count, member in enumerate(tar, 1):
            size += member.size
            _check_size(count, size)
            if member.issym() or member.islnk():
                raise tarfile.TarError(f"{member.name!r} is a link; pack the file itself")
            if member.isfile():
                tar.extract(member, into, filter="data")  # which keeps it within the folder
        while tar.fileobj.read(2**20):  # gzip checks its sum only at the very end
            pass


def _check_size(files: int, size: int) -> None:
    if files > _MOST_FILES or size > _MOST_GIB << 30:
        raise ValueError(
            f"it holds over {_MOST_FILES:,} files or {_MOST_GIB} GiB; unpack it yourself"
        )


def _md5(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
