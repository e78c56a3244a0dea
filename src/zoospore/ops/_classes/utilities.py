"""Primitives that bind, convert and move, and compute nothing."""

from collections.abc import Callable
from typing import Any

from zoospore._core import checks
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import _utilities
from zoospore.ops._primitive import Primitive


class Partial(Primitive):
    """The first argument as a function, with the others bound."""

    def __call__(self, *args: Any) -> Callable[..., Any]:
        return _utilities.partial(*args)


class ScalarCast(Primitive):
    """A number, or a Tensor's only element, as the Python type of a dtype."""

    def __call__(self, input_x: Any, input_y: Type) -> Any:
        return _utilities.scalar_cast(input_x, input_y)


class TensorToTuple(Primitive):
    """The elements of a vector, as Python numbers."""

    def __call__(self, input_tensor: Tensor) -> tuple[Any, ...]:
        checks.rank("TensorToTuple", unwrap("TensorToTuple", input_tensor), 1)
        return tuple([element.item() for element in input_tensor])


class MoveTo(Primitive):
    """A copy on another device."""

    def __call__(self, input: Any, to: str = "CPU", blocking: bool = True) -> Tensor:
        return _utilities.move_to(input, to, blocking)


class UpdateState(Primitive):
    """`state`. Effects always happen in program order."""

    def __call__(self, state: Any, *expr: Any) -> Any:
        return state


class Reusing(Primitive):
    """The function itself: whether it is inlined changes no result."""

    def __call__(self, x: Callable[..., Any]) -> Callable[..., Any]:
        return x
