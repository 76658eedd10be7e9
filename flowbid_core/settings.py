"""What every section of a scenario has in common: frozen values, and no unknown keys."""

import functools
import reprlib
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from flowbid_core.errors import InputError, suggest
from flowbid_core.reading.field_parser import NO_COMMAS, FieldParser
from flowbid_core.reading.spelling import printable

# Not `type Span[T]`, whose validators pydantic would keep apart from the field's.
T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, values: Any) -> Any:
        if values is None:  # a heading whose keys are all commented out
            return {}
        fields = _fields_of(cls)
        if not isinstance(values, dict):
            example = next(iter(fields), "use")
            raise ValueError(f"expected keys such as {example}, got {reprlib.repr(values)}")
        read = {}
        for key, value in values.items():
            try:
                if key not in fields:
                    raise ValueError(f"unknown key; {_hint(str(key), value, fields)}")
                read[key] = fields[key].read(value)
            except ValueError as problem:
                context = {"key": printable(str(key)), "problem": printable(str(problem))}
                raise PydanticCustomError("key", "{problem}", context) from None
        return read


def like(section: type[Section], key: str, default: object) -> Any:
    """Return a field that means what `key` means in `section`, and has its own default."""
    return Field(default=default, description=section.model_fields[key].description)


@functools.cache
def _fields_of(section: type[Section]) -> dict[str, FieldParser]:
    fields = section.model_fields.items()
    return {name: FieldParser.of(field.rebuild_annotation()) for name, field in fields}


def _hint(key: str, value: object, fields: dict[str, FieldParser]) -> str:
    if value is None and key[:1].isdigit():  # YAML reads {rate: 0,5} as two keys
        return NO_COMMAS
    if value is None and key.partition(":")[0] in fields:
        return "put a space after its colon"
    if key.partition(".")[0] in fields:
        return f"write it as {key.replace('.', ': {', 1)}: ...}}"
    return suggest(key, fields)


def validate[S: Section](section: type[S], values: object, *path: str) -> S:
    """Return `values` as a `section`, or raise InputError naming the first bad key under `path`."""
    try:
        return section.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        # The place also holds list positions, and the tag of a union's member, as `kind=forward`.
        keys = [*path, *(key for key in error["loc"] if isinstance(key, str) and "=" not in key)]
        problem = error["msg"].removeprefix("Value error, ")
        if error["type"] == "key":
            keys.append(str(error["ctx"]["key"]))
        elif error["type"] not in ("value_error", "missing"):
            problem = f"{problem.removeprefix('Input ')}, got {reprlib.repr(error['input'])}"
        entries = [place + 1 for place in error["loc"] if isinstance(place, int)]
        if entries and (isinstance(error["loc"][-1], str) or isinstance(error["input"], dict)):
            problem += f" (entry {entries[0]})"
        raise InputError(f"{'.'.join(keys) or 'scenario'}: {problem}") from None


def _widen(value: object) -> object:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"expected one number or [low, high], got {reprlib.repr(value)}")
    return value


def _check_order(span: tuple[Any, Any]) -> tuple[Any, Any]:
    if span[0] > span[1]:
        raise ValueError(f"a range runs from low to high, got {list(span)}")
    return span


Span = Annotated[
    tuple[T, T],
    BeforeValidator(_widen),
    AfterValidator(_check_order),
    PlainSerializer(lambda span: span[0] if span[0] == span[1] else list(span)),
]
"""`[low, high]`, from which each owner draws its own value, or one value for all."""


def _as_list(value: object) -> object:
    if value is None:  # a heading whose items are all commented out
        return []
    return value if isinstance(value, list | tuple) else [value]


Several = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, whose brackets may be left out around a single item."""

Label = Annotated[str, AfterValidator(printable)]
"""A name of the user's choice, which the results show."""
