"""What every section of a scenario has in common: frozen values, and no unknown keys."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from flowbid_core.errors import InputError, suggest

T = TypeVar("T")
S = TypeVar("S", bound="Section")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if values is None:  # a heading whose keys are all commented out
            return {}
        if not isinstance(values, dict):
            raise ValueError(
                f"expected keys such as {next(iter(cls.model_fields))}, got {values!r}"
            )
        for key, value in values.items():
            if key not in cls.model_fields:
                problem = f"unknown key; {suggest(str(key), cls.model_fields)}"
            elif isinstance(value, bool) and cls.model_fields[key].annotation not in (bool, Any):
                problem = f"cannot be {str(value).lower()}"  # it would pass as 0 or 1
            else:
                continue
            raise PydanticCustomError("key", "{problem}", {"key": key, "problem": problem})
        return values


def validate(section: type[S], values: object, *path: str) -> S:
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
            problem = f"{problem.removeprefix('Input ')}, got {error['input']!r}"
        raise InputError(f"{'.'.join(keys) or 'scenario'}: {problem}") from None


def _widen(value: object) -> object:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"expected one number or [low, high], got {value!r}")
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

Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
"""A list, whose brackets may be left out around a single item."""
