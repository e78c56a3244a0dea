"""Remembering how the parts of a pipeline were made, so that it can be written down."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])


class Call(NamedTuple):
    """The name of a class or of a method of `Dataset`, and its arguments."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Recorded:
    """An object that keeps the arguments that it was constructed with."""

    _call: Call
    #: Whether the call no longer tells what the object is.
    _changed_since = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        made._call = Call(cls.__name__, args, kwargs)
        return made


def recorded(method: _F) -> _F:
    """For a method that gives a new dataset."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        made = method(self, *args, **kwargs)
        made._call, made._called_on = Call(method.__name__, args, kwargs), self
        return made

    return cast(_F, call)
