"""The table of rules."""

from collections.abc import Callable
from typing import Any, TypeVar

_F = TypeVar("_F", bound=Callable[..., Any])

#: By an operator's name, with its overload or for all of them. A rule takes the writer, the type of the first
#: result and the operator's arguments. It gives a term, or a list of the leading results.
RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register
