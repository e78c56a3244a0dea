"""Makes a Tensor method from an operator with the same parameters."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])


def method(operator: _F) -> _F:
    """The same code, so a call costs nothing more; `help` and editors show its first parameter as `self`."""
    twin = FunctionType(operator.__code__, operator.__globals__, None, operator.__defaults__)
    twin.__kwdefaults__, signature = operator.__kwdefaults__, inspect.signature(operator)
    first, *rest = signature.parameters.values()
    vars(twin)["__signature__"] = signature.replace(parameters=[first.replace(name="self"), *rest])
    return cast(_F, twin)
