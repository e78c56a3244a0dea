"""Operators that compute nothing: they ask, order, bind and print."""

from collections.abc import Callable
from functools import partial as bind
from typing import Any

from zoospore._core.dtypes import Type
from zoospore._tensor.tensor import Tensor


def dtype(x: Tensor) -> Type:
    """The element type."""
    return x.dtype


def depend(value: Any, expr: Any) -> Any:
    """`value`. Effects always happen in program order, so nothing needs to be tied to `expr`."""
    return value


def partial(*args: Any) -> Callable[..., Any]:
    """The first argument as a function, with the others bound."""
    return bind(args[0], *args[1:])


def print_(*input_x: Any) -> None:
    """Prints each argument on a line of its own, a Tensor with its shape and dtype."""
    print(*[repr(Tensor(item)) if isinstance(item, Tensor) else item for item in input_x], sep="\n")
