"""Telling whether a value has changed, by a checksum of a pickle that is never loaded."""

import io
import pickle
import zlib
from types import FunctionType, GeneratorType
from typing import Any

from flowbid_core.state import objects, pickling


class Checksummer(pickling.Pickler):
    """What cannot be pickled, such as an open file, counts as a constant."""

    @classmethod
    def checksum(cls, value: object) -> int:
        """It copies no array, however large."""
        stream = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        try:
            cls(stream, buffer_callback=buffers.append).dump(value)
        except pickle.PicklingError:  # as it is nested too deeply
            return 0
        parts = stream.getbuffer(), *(buffer.raw() for buffer in buffers)
        return hash(tuple(map(zlib.crc32, parts)))

    def reducer_override(self, value: Any) -> Any:
        if value is _summary:
            return NotImplemented
        try:
            return self.reduce(value)
        except Exception:
            return _summary, ()

    def reduce(self, value: Any) -> Any:
        match value:
            case type():
                return _summary, (value.__qualname__,)
            case FunctionType():
                return _summary, (value.__qualname__,), (value.__closure__, value.__defaults__)
            case GeneratorType(gi_frame=frame) if frame:
                return _summary, (frame.f_lasti,), dict(frame.f_locals)
        if objects.needs_constructor(type(value)):
            return _summary, (), objects.state_of(value)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented:
            reducer = self.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(self.proto)
        return (_summary, (reduced,)) if isinstance(reduced, str) else reduced


def _summary(*_parts: object) -> None:
    """Stands in the pickle for a value of which only some parts count."""


checksum = Checksummer.checksum
