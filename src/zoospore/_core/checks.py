"""Argument checks, with MindSpore's exception types."""

import operator as python_operator
import re
from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypeVar, cast

import numpy as np
import torch

from zoospore._core import bounds, devices, library, staging
from zoospore._core.conversion import SYMBOLIC
from zoospore._core.dtypes import FROM_TORCH, is_integral
from zoospore._core.holder import Holder
from zoospore._core.shapes import broadcast_shapes, broadcasts_to

#: What `integers` takes. A Tensor or an array of integers has `__index__` too.
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_T = TypeVar("_T")
_UNSUPPORTED_DTYPE = re.compile(r"not implemented for|(not|n't) support|Unsupported dtype")
_MIXED_DTYPES = re.compile("dtype|scalar type|ScalarType|Input type")
_BAD_INDEX = re.compile(r"(index|Index|Target)\b.*out of (bounds|range)|INDICES element is out of")
_KERNEL_NAME = re.compile(r"^[\w.]+(\(\))?: ")


class IndexOutOfRange(IndexError, RuntimeError, ValueError):
    """A tensor of indices points outside its target. MindSpore raises each of the three for this."""


class OperandError(ValueError, RuntimeError):
    """The kernel library refused its operands. MindSpore raises the one or the other, by operator."""


def run(operator: str, kernel: Callable[..., _T], *args: Any, **kwargs: Any) -> _T:
    """Calls a torch kernel, and turns what it refuses into an error that names `operator`."""
    try:
        if devices.has_used_gpu and staging.state.tracer is None and bounds.may_index(kernel):
            with bounds.Checked():
                return kernel(*args, **kwargs)
        return kernel(*args, **kwargs)
    except (RuntimeError, IndexError) as error:
        raise explained(operator, error, args) from None


@library.define("refuse_if(Tensor wrong) -> ()")
def REFUSE_IF(wrong: torch.Tensor) -> None:
    if wrong.any():
        raise OperandError("An operator refuses the values of its operands.")


def violated(wrong: torch.Tensor) -> bool:
    """Whether any element holds, for a caller that then raises.

    A trace gets False. Its graph makes the test, and leaves a call that fails it to eager mode.
    """
    if staging.state.tracer is None:
        return bool(wrong.any())
    REFUSE_IF(wrong)
    return False


def explained(operator: str, error: Exception, operands: Sequence[Any]) -> Exception:
    """torch's `error` in MindSpore's exception types."""
    reason = str(error).partition("\n")[0]
    if reason.startswith("For '") or isinstance(error, RecursionError):
        return error
    payloads = [operand for operand in operands if isinstance(operand, torch.Tensor)]
    if isinstance(error, torch.OutOfMemoryError):
        # torch's own words give the bytes that were asked for, and those that are free.
        sizes = [tuple(payload.shape) for payload in payloads]
        return torch.OutOfMemoryError(f"For '{operator}', with operands of shapes {sizes}: {reason}")
    if payloads and _UNSUPPORTED_DTYPE.search(reason):
        return TypeError(f"For '{operator}', the dtype {FROM_TORCH[payloads[0].dtype]} is not supported.")
    if _BAD_INDEX.search(reason):
        return IndexOutOfRange(f"For '{operator}', an index is out of range: {reason}")
    shapes = ", ".join(str(tuple(payload.shape)) for payload in payloads)
    kind = TypeError if _MIXED_DTYPES.search(reason) else OperandError
    reason = _KERNEL_NAME.sub("", reason).rstrip(".")
    return kind(f"For '{operator}', {reason}." + (f" The shapes are {shapes}." if shapes else ""))


def integer(operator: str, argument: str, value: Any, least: int | None = None) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"For '{operator}', '{argument}' must be an int, but got {value!r}.")
        if isinstance(value, Holder) and value._data.numel() == 1 and is_integral(value._data.dtype):
            value = staging.listed(value._data, f"a tensor is used as '{argument}'", least)
            while isinstance(value, list):
                [value] = value
        value = value if isinstance(value, torch.SymInt) else int(python_operator.index(value))
    if least is not None and value < least:
        raise ValueError(f"For '{operator}', '{argument}' must be at least {least}, but got {value}.")
    return cast(int, value)


def integers(operator: str, argument: str, value: Any, least: int | None = None) -> tuple[int, ...]:
    """An int, a sequence of ints or a Tensor of them, as a tuple."""
    if type(value) is tuple:
        for item in value:
            if type(item) is not int or (least is not None and item < least):
                break
        else:
            return value
    if isinstance(value, Holder):
        value = staging.listed(value._data, f"a tensor is used as '{argument}'", least)
    if isinstance(value, tuple | list | range) or (isinstance(value, np.ndarray) and value.ndim):
        return tuple([integer(operator, argument, item, least) for item in value])
    return (integer(operator, argument, value, least),)


def largest(values: torch.Tensor, least: int = 0) -> int:
    """The largest of some integers and `least`, as the size of a result."""
    padded = torch.constant_pad_nd(values.reshape(-1).long(), (0, 1), least)
    return cast(int, staging.listed(padded.max(), "the largest value gives the size of a result", 0))


def per_axis(operator: str, argument: str, value: Any, count: int, least: int = 1) -> tuple[int, ...]:
    """One int for all of `count` axes, or one for each."""
    values = integers(operator, argument, value, least)
    if len(values) not in (1, count):
        raise ValueError(f"For '{operator}', '{argument}' must be an int or {count} ints, but got {value!r}.")
    return values * (count // len(values))


def varargs(values: tuple[Any, ...]) -> Any:
    """The arguments of a method that takes both `f(1, 2)` and `f((1, 2))`."""
    return values[0] if len(values) == 1 else values


def real(value: SupportsFloat) -> float:
    """`float(value)`, which leaves a symbolic number open."""
    return cast(float, value) * 1.0 if isinstance(value, SYMBOLIC) else float(value)


def number_in(operator: str, argument: str, value: Any, low: float, high: float = float("inf")) -> float:
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"For '{operator}', '{argument}' must be a number, but got {value!r}.")
    if not low <= (number := value if type(value) is float else real(value)) <= high:
        raise ValueError(f"For '{operator}', '{argument}' must be in [{low}, {high}], but got {value}.")
    return number


def scalar_in(operator: str, argument: str, value: object, low: float, high: float = float("inf")) -> float:
    """`number_in` for the arguments that MindSpore calls numbers, which may be bools too."""
    return number_in(operator, argument, float(value) if type(value) is bool else value, low, high)


def positive(operator: str, argument: str, value: Any, below: float = float("inf")) -> float:
    """A number strictly between zero and `below`."""
    if (number := number_in(operator, argument, value, 0, below)) in (0, below):
        raise ValueError(f"For '{operator}', '{argument}' must be in (0, {below}), but got {value}.")
    return number


def gigabytes(operator: str, argument: str, size: object) -> float:
    if not isinstance(size, str) or not re.fullmatch(r"\d+(\.\d*)?GB", size):
        raise ValueError(f"For '{operator}', '{argument}' must be a size such as '2GB', but got {size!r}.")
    return float(size[:-2])


def flag(operator: str, argument: str, value: object) -> bool:
    if type(value) is not bool and not isinstance(value, np.bool_ | torch.SymBool):
        raise TypeError(f"For '{operator}', '{argument}' must be a bool, but got {value!r}.")
    return bool(value)


def one_of(operator: str, argument: str, value: _T, choices: Collection[Any]) -> _T:
    if value not in choices:
        raise ValueError(f"For '{operator}', '{argument}' must be one of {list(choices)}, but got {value!r}.")
    return value


def axis(operator: str, value: Any, rank: int) -> int:
    """A non-negative axis. A 0-d tensor has the axes -1 and 0."""
    index, count = value if type(value) is int else integer(operator, "axis", value), rank or 1
    if not -count <= index < count:
        raise ValueError(f"For '{operator}', the axis must be in [{-count}, {count}), but got {index}.")
    return index % count


def axes(operator: str, value: Any, rank: int) -> tuple[int, ...]:
    """Distinct non-negative axes; all of them for None or an empty sequence."""
    found = (
        () if value is None else tuple([axis(operator, a, rank) for a in integers(operator, "axis", value)])
    )
    if len(set(found)) < len(found):
        raise OperandError(f"For '{operator}', an axis is repeated in {value}.")
    return found if found and rank else tuple(range(rank))


def rank(operator: str, payload: torch.Tensor, *ranks: int) -> None:
    if payload.ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(
            f"For '{operator}', expected {wanted} dimensions, but got shape {tuple(payload.shape)}."
        )


def floating(operator: str, payload: torch.Tensor) -> torch.Tensor:
    if not payload.dtype.is_floating_point:
        raise TypeError(f"For '{operator}', the input must be a float, but got {FROM_TORCH[payload.dtype]}.")
    return payload


def indices(operator: str, payload: torch.Tensor) -> torch.Tensor:
    """Integer indices as int64, which every torch kernel takes."""
    dtype = payload.dtype
    if dtype.is_floating_point or dtype.is_complex or dtype is torch.bool:
        raise TypeError(f"For '{operator}', the indices must be integers, but got {FROM_TORCH[dtype]}.")
    return payload.to(torch.int64)


def same_dtype(operator: str, first: torch.Tensor, *others: torch.Tensor | None) -> None:
    for other in others:
        if other is not None and other.dtype is not first.dtype:
            raise TypeError(
                f"For '{operator}', the inputs must have one dtype, but got {FROM_TORCH[first.dtype]} "
                f"and {FROM_TORCH[other.dtype]}. Convert one with astype()."
            )


def broadcast(operator: str, *shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise ValueError(f"For '{operator}', the shapes {listed} cannot be broadcast together.") from None


def fits(operator: str, shape: Sequence[int], target: Sequence[int]) -> None:
    """Checks that a value of `shape` can be broadcast into `target`."""
    if broadcasts_to(shape, target):
        return
    broadcast(operator, shape, target)
    raise ValueError(f"For '{operator}', a value of shape {tuple(shape)} does not fit {tuple(target)}.")


@library.define("unless(Tensor values, Tensor wrong, str message) -> Tensor")
def UNLESS(values: torch.Tensor, wrong: torch.Tensor, message: str) -> torch.Tensor:
    if wrong.any():
        raise OperandError(message)
    return values.clone()
