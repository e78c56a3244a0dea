"""Operators that compute nothing: they ask, order, bind and print."""

import math
from collections.abc import Callable, Sequence
from functools import partial as bind
from typing import Any

from zoospore._cell.precision import cast_floats
from zoospore._core import nested, staging
from zoospore._core.dtypes import Type, dtype_to_pytype
from zoospore._core.holder import Holder, unwrap
from zoospore._core.value_types import get_py_obj_dtype
from zoospore._eager.operators.optim import float_status
from zoospore._eager.tensor.mutable import is_mutable
from zoospore._eager.tensor.tensor import Tensor


def dtype(x: Tensor) -> Type:
    """The element type of a Tensor, as `x.dtype` gives it.

    Args:
        x: a Tensor.

    Returns:
        A dtype, such as `ms.float32`.

    Examples:
        >>> print(ops.dtype(Tensor([1.5])), ops.dtype(Tensor([1])))
        Float32 Int64
    """
    return x.dtype


def typeof(x: Any) -> Type:
    """The type of any value."""
    return get_py_obj_dtype(x)


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real float."""
    return unwrap("is_floating_point", input).dtype.is_floating_point


def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return unwrap("is_complex", input).dtype.is_complex


def isconstant(x: Any) -> bool:
    """Whether a value is known while tracing: in eager mode, any is."""
    return not staging.in_graph_mode() or not any(isinstance(leaf, Holder) for leaf in nested.flatten(x)[0])


def is_sequence_value_unknown(seq: Sequence[Any]) -> bool:
    """Whether a shape has a size that is left open, or a graph gets an item only when it runs."""
    if staging.in_graph_mode() and any(map(is_mutable, (seq, *seq))):
        return True
    return any(size is None or (type(size) is int and size < 0) for size in seq)


def is_sequence_shape_unknown(seq: Sequence[Any]) -> bool:
    """Whether even the length of a shape is left open."""
    return tuple(seq) == (-2,)


def scalar_cast(input_x: Any, input_y: Type) -> Any:
    """A number, or a Tensor's only element, as the Python type of a dtype."""
    return dtype_to_pytype(input_y)(input_x)


def mixed_precision_cast(dst_dtype: Type, x: Any) -> Any:
    """A nested value with its float Tensors in `dst_dtype`."""
    return cast_floats(x, dst_dtype)


def move_to(input: Any, to: str = "CPU", blocking: bool = True) -> Tensor:
    """A copy on another device."""
    return Tensor(input).move_to(to, blocking)


def stop_gradient_(input: Tensor) -> None:
    """From now on no gradient flows back through this tensor."""
    input._data = staging.detach(unwrap("stop_gradient_", input))


def make_tuple(*args: Any) -> tuple[Any, ...]:
    """The arguments, as a tuple."""
    return args


def make_list(*args: Any) -> list[Any]:
    """The arguments, as a list."""
    return list(args)


def make_range(*args: int) -> tuple[int, ...]:
    """`range`, as a tuple."""
    return tuple(range(*args))


def tuple_len(x: Sequence[Any]) -> int:
    """`len(x)`."""
    return len(x)


def shape_mul(input_data: Sequence[int]) -> int:
    """The number of elements in a shape."""
    return math.prod(input_data)


def depend(value: Any, expr: Any) -> Any:
    """Gives `value` back. In MindSpore it makes a graph compute `expr` first.

    Here effects always happen in program order, so new code does not need it. If `value` is an overflow
    status, an infinity or a NaN in `expr` sets that status.

    Args:
        value: any value.
        expr: what is to come before the uses of `value`, such as an optimizer's call.

    Returns:
        `value` itself.

    Examples:
        >>> step = ms.Parameter(Tensor(0), name="step")
        >>> loss = ops.depend(Tensor(0.5), ops.assign_add(step, 1))
        >>> print(loss, step.value())
        0.5 1
    """
    if isinstance(value, Tensor):
        float_status.tie(value, expr)
    return value


def partial(*args: Any) -> Callable[..., Any]:
    """Binds the first arguments of a function, as `functools.partial` does.

    Args:
        *args: the function, and then the values of its first parameters.

    Returns:
        A callable that takes the remaining arguments.

    Examples:
        >>> double = ops.partial(ops.mul, 2)
        >>> print(double(Tensor([1, 2])))
        [2 4]
    """
    return bind(args[0], *args[1:])


def print_(*input_x: Any) -> None:
    """Prints each argument on a line of its own, a Tensor with its shape and dtype."""
    print(*[repr(Tensor(item)) if isinstance(item, Tensor) else item for item in input_x], sep="\n")
