"""The pcap file format, for Ethernet frames with times in nanoseconds."""

import itertools
import struct
from pathlib import Path
from typing import BinaryIO

from flowbid.backends.mininet.capture.sniffer import LARGEST_FRAME

_MAGIC, _VERSION, _ETHERNET = 0xA1B23C4D, (2, 4), 1
_HEADER = struct.pack("<IHH8xII", _MAGIC, *_VERSION, LARGEST_FRAME, _ETHERNET)
_RECORD = struct.Struct("<IIII")


def create(folder: Path, name: str) -> BinaryIO:
    """Begin NAME.pcap, or else NAME.2.pcap and so on, so that a resumed run replaces nothing."""
    folder.mkdir(exist_ok=True)
    names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
    paths = (folder / f"{name}.pcap" for name in names)
    file = next(path for path in paths if not path.exists()).open("xb")
    file.write(_HEADER)
    return file


def add(file: BinaryIO, seconds: int, nanoseconds: int, frame: bytes) -> None:
    file.write(_RECORD.pack(seconds, nanoseconds, len(frame), len(frame)) + frame)
