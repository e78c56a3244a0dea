"""New tensors on the current device, and casts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from zoospore._core import checks, devices, promotion, shadows, staging
from zoospore._core.checks import Integers
from zoospore._core.conversion import Data, to_payload
from zoospore._core.dtypes import FROM_TORCH, Type, float32, is_integral, torch_dtype
from zoospore._core.holder import Holder, WeakScalar, unwrap, wrap
from zoospore._core.shapes import depends_on_values
from zoospore._eager.operators.math.elementwise import Operand

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_TARGETS = {"cpu": "CPU", "cuda": "GPU", "npu": "Ascend"}


def filled(
    operator: str, size: Integers, value: Operand, dtype: torch.dtype, device: torch.device | None = None
) -> Tensor:
    """A number or a Tensor, broadcast to `size`, in memory of its own."""
    shape, place = checks.integers(operator, "shape", size, 0), device or devices.current()
    # Any other number may be out of the dtype's range, which torch refuses and MindSpore wraps.
    if type(value) is int and 0 <= value <= 1:
        return wrap(torch.full(shape, value, dtype=dtype, device=place))
    if type(value) is float and is_integral(dtype) and dtype is not torch.bool and not abs(value) < 2.0**64:
        raise checks.OperandError(f"For '{operator}', {FROM_TORCH[dtype]} cannot hold {value}.")
    fill = to_payload(value, dtype).to(place)
    fill = fill.reshape(()) if fill.numel() == 1 else fill
    checks.fits(operator, fill.shape, shape)
    return wrap(fill.expand(shape).clone(memory_format=torch.contiguous_format))


def zeros(size: Integers, dtype: Type | None = None) -> Tensor:
    """A new Tensor of zeros.

    Args:
        size: the shape, as an int or a tuple or list of ints.
        dtype: the element type; float32 by default.

    Returns:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(ops.zeros((2, 3)))
        [[0. 0. 0.]
         [0. 0. 0.]]
    """
    return filled("zeros", size, 0, torch_dtype(dtype, torch.float32))


def ones(shape: Integers, dtype: Type | None = None) -> Tensor:
    """A new Tensor of ones.

    Args:
        shape: the shape, as an int or a tuple or list of ints.
        dtype: the element type; float32 by default.

    Returns:
        A Tensor of that shape and dtype, on the current device.

    Examples:
        >>> print(ops.ones((2, 3)))
        [[1. 1. 1.]
         [1. 1. 1.]]
    """
    return filled("ones", shape, 1, torch_dtype(dtype, torch.float32))


def full(size: Integers, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """A new Tensor with one value everywhere.

    Args:
        size: the shape, as a tuple or list of ints.
        fill_value: a number or a Tensor of one element.
        dtype: the element type. As in MindSpore the default is int64, whatever the value, so a float is
            truncated. `mint.full` takes the dtype from the value.

    Returns:
        A Tensor of that shape and dtype.

    Examples:
        >>> print(ops.full((2,), 2.5), ops.full((2,), 2.5, dtype=ms.float32))
        [2 2] [2.5 2.5]
    """
    return filled("full", size, fill_value, torch_dtype(dtype, torch.int64))


def full_like(input: Tensor, fill_value: Operand, *, dtype: Type | None = None) -> Tensor:
    """One value everywhere, in the shape and by default the dtype of `input`."""
    x = unwrap("full_like", input)
    return filled("full_like", x.shape, fill_value, torch_dtype(dtype, x.dtype), x.device)


def zeros_like(input: Tensor, *, dtype: Type | None = None) -> Tensor:
    """Zeros in the shape of another Tensor.

    Args:
        input: the Tensor whose shape and device to take.
        dtype: the element type; by default that of `input`.

    Returns:
        A new Tensor, through which no gradient flows to `input`.

    Examples:
        >>> print(ops.zeros_like(Tensor([4, 5, 6])), ops.zeros_like(Tensor([4, 5]), dtype=ms.float32))
        [0 0 0] [0. 0.]
    """
    return full_like(input, 0, dtype=dtype)


def ones_like(input: Tensor, *, dtype: Type | None = None) -> Tensor:
    """Ones in the shape of another Tensor.

    Args:
        input: the Tensor whose shape and device to take.
        dtype: the element type; by default that of `input`.

    Returns:
        A new Tensor, through which no gradient flows to `input`.

    Examples:
        >>> print(ops.ones_like(Tensor([4, 5, 6])), ops.ones_like(Tensor([4, 5]), dtype=ms.float32))
        [1 1 1] [1. 1.]
    """
    return full_like(input, 1, dtype=dtype)


def empty(
    *size: Integers, dtype: Type | None = None, device: str | None = None, pin_memory: bool = False
) -> Tensor:
    """A new Tensor that is to be overwritten.

    It holds zeros, so that a program that reads it stays repeatable. MindSpore promises no values.

    Args:
        *size: the shape, as ints or as one tuple or list.
        dtype: the element type; float32 by default.
        device: where it lies; by default on the current device.
        pin_memory: whether a Tensor on the CPU gets page-locked memory, if there is a GPU to copy it to.

    Returns:
        A Tensor of that shape and dtype.

    Examples:
        >>> mint.empty(2, 3).shape
        (2, 3)
    """
    place = devices.current() if device is None else devices.resolve(_TARGETS.get(device, device))
    made = filled("empty", checks.varargs(size), 0, torch_dtype(dtype, torch.float32), place)
    if pin_memory and place.type != "cpu":
        raise RuntimeError("For 'empty', only a tensor on the CPU can be in pinned memory.")
    return wrap(made._data.pin_memory()) if pin_memory and torch.cuda.is_available() else made


def _known(operator: str, value: Any) -> Any:
    if isinstance(value, Holder):
        return staging.listed(value._data.reshape(()), f"the size of '{operator}' depends on a tensor")
    return value.item() if isinstance(value, np.generic) else value


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, *, dtype: Type | None = None
) -> Tensor:
    """The values `start`, `start + step` and so on, up to but without `end`.

    Args:
        start: the first value. If it is the only argument, it is the end, and the first value is 0.
        end: the limit.
        step: the distance between values, which may be negative but not zero.
        dtype: the element type. By default it is int64, or float32 if any argument is a float.

    Returns:
        A vector of `ceil((end - start) / step)` values, which is empty if `step` leads away from `end`.

    Examples:
        >>> print(ops.arange(4), ops.arange(1, 0, -0.25))
        [0 1 2 3] [1.   0.75 0.5  0.25]
    """
    bounds = [_known("arange", v) for v in ((0, start, step) if end is None else (start, end, step))]
    if bounds[2] == 0:
        raise ValueError("For 'arange', 'step' must not be zero.")
    if depends_on_values(span := bounds[1] - bounds[0]) and isinstance(span, int):
        limited: Callable[[int, int], int] = torch.sym_max if bounds[2] > 0 else torch.sym_min
        bounds[1] = bounds[0] + limited(span, 0)
    elif span * bounds[2] < 0:
        bounds[1] = bounds[0]
    whole = all(isinstance(bound, int) for bound in bounds)
    values = torch.arange(*bounds, dtype=torch.int64 if whole else torch.float64, device=devices.current())
    return wrap(values.to(torch_dtype(dtype, torch.int64 if whole else torch.float32)))


def bounded_range(start: Operand, end: Operand, step: Operand, maxlen: int = 1000000) -> Tensor:
    """`arange` that refuses to step away from `end`, or to make more than `maxlen` values."""
    first, last, delta = (_known("range", bound) for bound in (start, end, step))
    if (last - first) * delta < 0:
        raise checks.OperandError(f"For 'range', steps of {delta} do not lead from {first} to {last}.")
    if delta and (last - first) / delta > checks.integer("range", "maxlen", maxlen, 1):
        raise RuntimeError(f"For 'range', the result would have more than maxlen={maxlen} elements.")
    return arange(first, last, delta)


def _evenly(start: float, end: float, count: int, device: torch.device) -> torch.Tensor:
    """torch's `linspace`, which needs the value of the count. Each half is measured from its own end."""
    if type(count) is int or count < 2:
        return torch.linspace(start, end, count, dtype=torch.float64, device=device)
    places, step = torch.arange(count, dtype=torch.float64, device=device), (end - start) / (count - 1)
    return torch.where(places < count // 2, places * step + start, (places - (count - 1)) * step + end)


def _spaced(operator: str, start: Operand, end: Operand, steps: int) -> torch.Tensor:
    """In float64, so that the values are rounded once. Tensors give one row of values for each element."""
    count, device = checks.integer(operator, "steps", steps, 0), devices.current()
    if not isinstance(start, Holder) and not isinstance(end, Holder):
        return _evenly(start, end, count, device)
    first, last = (to_payload(bound, torch.float64).unsqueeze(-1) for bound in (start, end))
    return torch.lerp(first, last, _evenly(0, 1, count, first.device))


def linspace(start: Operand, end: Operand, steps: int, *, dtype: Type | None = None) -> Tensor:
    """Evenly spaced values from `start` to `end`, both included.

    Args:
        start, end: the first and the last value, as numbers or 0-d Tensors.
        steps: how many values there are. One step gives `start` alone.
        dtype: the element type. By default it is float32, or that of bounds that are Tensors of floats.

    Returns:
        A vector of `steps` values.

    Examples:
        >>> print(mint.linspace(0, 1, 5))
        [0.   0.25 0.5  0.75 1.  ]
    """
    usual = promotion.as_float(promotion.operands("linspace", start, end)[0]).dtype
    return wrap(_spaced("linspace", start, end, steps).to(torch_dtype(dtype, usual)))


def logspace(start: Operand, end: Operand, steps: int, base: float = 10, *, dtype: Type = float32) -> Tensor:
    """`base` raised to `steps` evenly spaced powers from `start` to `end`."""
    return wrap(torch.pow(base, _spaced("logspace", start, end, steps)).to(torch_dtype(dtype, torch.float32)))


def eye(n: int, m: int | None = None, dtype: Type | None = None) -> Tensor:
    """Ones on the diagonal, float32 by default."""
    rows, columns = checks.integers("eye", "n", (n, n if m is None else m), 0)
    return wrap(torch.eye(rows, columns, device=devices.current()).to(torch_dtype(dtype, torch.float32)))


_INTEGERS = frozenset([torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8])


def cast(input: Data, dtype: Type) -> Tensor:
    """A Tensor or number in another dtype.

    Floats become integers by truncation towards zero, and any non-zero value becomes True.

    Args:
        input: a Tensor or a number.
        dtype: the new element type, such as `ms.float16`.

    Returns:
        A Tensor of the same shape. If `input` already has the dtype, its memory is shared, not copied.

    Examples:
        >>> print(ops.cast(Tensor([1.9, -1.9]), ms.int32))
        [ 1 -1]
    """
    result = to_payload(input, wanted := torch_dtype(dtype))
    if wanted in _INTEGERS and isinstance(input, Holder) and input._data.dtype.is_floating_point:
        result = shadows.cast_from(input._data, result)
    return wrap(result)


def scalar_to_tensor(input_x: Operand, dtype: Type = float32) -> Tensor:
    """A number as a 0-d Tensor.

    Args:
        input_x: a bool, an int or a float.
        dtype: the element type. The default is float32, also for an int.

    Returns:
        A Tensor of shape `()`.

    Examples:
        >>> print(ops.scalar_to_tensor(3), ops.scalar_to_tensor(3, ms.int32))
        3.0 3
    """
    if isinstance(input_x, tuple | list | str):
        raise TypeError(f"For 'scalar_to_tensor', expected a number, but got {type(input_x).__name__}.")
    return cast(input_x, dtype)


def tuple_to_array(input_x: Sequence[float | np.number | WeakScalar]) -> Tensor:
    """A tuple of numbers as a Tensor.

    Args:
        input_x: a tuple, list or range of numbers.

    Returns:
        A vector of int32 if the first number is an int, and otherwise of float32. The first alone decides, so
        a float after an int is truncated.

    Examples:
        >>> print(ops.tuple_to_array((1, 2.5)), ops.tuple_to_array((1.0, 2.5)))
        [1 2] [1.  2.5]
    """
    input_x = tuple(input_x) if isinstance(input_x, range) else input_x
    if not isinstance(input_x, tuple | list):
        raise TypeError(f"For 'tuple_to_array', expected a tuple, but got {type(input_x).__name__}.")
    first = input_x[0] if input_x else None
    whole = first.kind is not float if isinstance(first, WeakScalar) else isinstance(first, int | np.integer)
    return wrap(to_payload(input_x, torch.int32 if whole else torch.float32))


def clone(input: Tensor) -> Tensor:
    """A copy with memory of its own; gradients flow through it."""
    return wrap(unwrap("clone", input).clone())


def stop_gradient(value: Any) -> Any:
    """The same values, through which no gradient flows.

    Args:
        value: a Tensor, or a tuple or list, which is handled item by item. Anything else is given back.

    Returns:
        A value of the same form, which a gradient treats as a constant.

    Examples:
        >>> print(ms.grad(lambda x: x * ops.stop_gradient(x))(Tensor(3.0)))  # 3, where x * x gives 6.
        3.0
    """
    if isinstance(value, tuple | list):
        return type(value)(map(stop_gradient, value))
    plain = not isinstance(value, Holder) or isinstance(value, WeakScalar)
    return value if plain else wrap(staging.detach(value._data))
