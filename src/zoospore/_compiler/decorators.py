"""Decorators with which MindSpore's compiler has to be told about Python. Ours runs Python as it is."""

from collections.abc import Callable
from typing import Any, TypeVar

from zoospore._tensor.tensor import Tensor

_T = TypeVar("_T")


def jit_class(cls: type[_T]) -> type[_T]:
    """Any class can be used in a compiled function, so this returns it unchanged."""
    if not isinstance(cls, type):
        raise TypeError(f"'jit_class' decorates a class, but got {type(cls).__name__}.")
    return cls


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Python on known values always runs while tracing, so the function itself is the constant expression.

    Without `get_instance` the result has to be called once first, like the class that MindSpore gives.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        return function if get_instance else lambda: function

    return decorate if fn is None else decorate(fn)


def enable_dynamic(**kwargs: Any) -> Callable[[_T], _T]:
    """Declares which sizes of the named arguments vary. Any compiled function takes any sizes."""
    for name, declared in kwargs.items():
        if not isinstance(declared, Tensor | tuple | list):
            raise TypeError(f"For 'enable_dynamic', {name!r} must be a Tensor or a sequence of them.")
    return lambda function: function
