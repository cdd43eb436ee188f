"""Users' tables as dataclasses, or one clear error."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_origin

import dacite

from harness.core.errors import UsageError, nearest

T = TypeVar("T")
_TYPE_NAMES = {bool: "True or False", str: "a str", int: "an int", list: "a list", Mapping: "a dict"}


def load(kind: type[T], table: object, what: str, hooks: Mapping[Any, Callable[[Any], Any]] | None = None) -> T:
    """`what` is the word for one of the table's keys. `hooks` convert, or refuse, the values of some types."""
    if not isinstance(table, Mapping):
        raise UsageError(f"Expected a table of {what}s, not {type(table).__name__}.")
    try:
        return dacite.from_dict(kind, table, dacite.Config(type_hooks=dict(hooks or {}), strict=True))
    except dacite.UnexpectedDataError as error:
        key = min(error.keys, key=str)
        keys = [each.name for each in dataclasses.fields(kind)]  # type: ignore[arg-type]
        raise UsageError(f"Unknown {what} {key!r}.{nearest(key, keys)} Choices: {', '.join(keys)}.") from None
    except dacite.MissingValueError as error:
        raise UsageError(f"The {what} `{error.field_path}` is missing.") from None
    except dacite.WrongTypeError as error:
        wanted = _TYPE_NAMES.get(get_origin(error.field_type) or error.field_type, "of another type")
        raise UsageError(f"The {what} `{error.field_path}` must be {wanted}.") from None


def one_of(what: str, value: Any, choices: Sequence[T]) -> T:
    if value not in choices:
        names = [str(each) for each in choices]
        raise UsageError(f"Unknown {what} {value!r}.{nearest(value, names)} Choices: {', '.join(names)}.")
    return choices[choices.index(value)]
