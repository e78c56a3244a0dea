"""Python's operators and conversions on a Tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from zoospore._core import staging
from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, wrap
from zoospore._core.shapes import are_known
from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.math import arithmetic, logic, mathematics
from zoospore._eager.operators.shape import shapes, subscripts
from zoospore._eager.tensor import printing
from zoospore._eager.tensor.families.elementwise import ElementwiseMethods
from zoospore._eager.tensor.methods import method

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_COMPARABLE: Any = (Holder, int, float, complex, np.generic)


def _reflected(operator: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: operator(other, self)


def single_value(tensor: Holder, use: str) -> Any:
    """The only element, as a Python number."""
    payload = tensor._data
    if payload.numel() != 1:
        raise ValueError(
            f"For {use}, the Tensor must have one element, but has shape {tuple(payload.shape)}."
        )
    if staging.state.tracer is None:
        return payload.item()
    return to_numpy(payload, f"{use} needs the value of a tensor").item()


def _entries(x: Tensor) -> Iterator[Tensor]:
    """Code that only peeks at the first, as a model's output class does, leaves a symbolic length open."""
    if x.shape[0]:
        yield x[0]
        yield from shapes.unstack(x)[1:]


class PythonProtocols(Holder):
    """As in MindSpore, `x += 1` or `x -= 1` binds a new tensor and leaves aliases alone."""

    __slots__ = ()

    __add__ = __radd__ = __iadd__ = method(arithmetic.add)
    __sub__ = __isub__ = ElementwiseMethods.sub
    __rsub__ = method(arithmetic.subtract_from)
    __mul__ = __rmul__ = __imul__ = method(arithmetic.mul)
    __truediv__ = __itruediv__ = method(arithmetic.div)
    __rtruediv__ = _reflected(arithmetic.div)
    __floordiv__ = __ifloordiv__ = method(arithmetic.floor_divide)
    __rfloordiv__ = _reflected(arithmetic.floor_divide)
    __mod__ = __imod__ = method(arithmetic.remainder)
    __rmod__ = _reflected(arithmetic.remainder)
    __rpow__ = _reflected(arithmetic.pow)
    __and__ = method(arithmetic.bitwise_and)
    __rand__ = _reflected(arithmetic.bitwise_and)
    __or__ = method(arithmetic.bitwise_or)
    __ror__ = _reflected(arithmetic.bitwise_or)
    __xor__ = method(arithmetic.bitwise_xor)
    __rxor__ = _reflected(arithmetic.bitwise_xor)
    __lshift__ = method(arithmetic.bitwise_left_shift)
    __rlshift__ = _reflected(arithmetic.bitwise_left_shift)
    __rshift__ = method(arithmetic.bitwise_right_shift)
    __rrshift__ = _reflected(arithmetic.bitwise_right_shift)
    __matmul__ = method(products.matmul)
    __rmatmul__ = _reflected(products.matmul)
    __lt__ = method(logic.less)
    __le__ = method(logic.less_equal)
    __gt__ = method(logic.greater)
    __ge__ = method(logic.greater_equal)
    __neg__ = method(mathematics.neg)
    __abs__ = method(mathematics.abs)
    __invert__ = method(logic.logical_not)
    __getitem__ = method(subscripts.getitem)
    __setitem__ = method(subscripts.setitem)
    __hash__ = object.__hash__

    def __eq__(self: Any, other: Any) -> Any:
        return logic.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self: Any, other: Any) -> Any:
        return logic.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __pow__(self: Any, exponent: Any = None) -> Tensor:
        return arithmetic.pow(self, exponent)

    def __divmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Tensor, Tensor]:
        return arithmetic.floor_divide(other, self), arithmetic.remainder(other, self)

    def __pos__(self) -> Tensor:
        return wrap(self._data)

    def __round__(self: Any, ndigits: int = 0) -> Tensor:
        return mathematics.round(self, decimals=ndigits)

    def __bool__(self) -> bool:
        return bool(single_value(self, "bool()"))

    def __int__(self) -> int:
        return int(single_value(self, "int()"))

    def __float__(self) -> float:
        return float(single_value(self, "float()"))

    def __complex__(self) -> complex:
        return complex(single_value(self, "complex()"))

    def __index__(self) -> int:
        if not is_integral(self._data.dtype) or self._data.numel() != 1:
            raise TypeError("Only an integer Tensor with one element can stand for an int.")
        return int(single_value(self, "an index or size"))

    def __len__(self) -> int:
        if not self._data.ndim:
            raise TypeError("A 0-d Tensor has no length and cannot be iterated.")
        return self._data.shape[0]

    def __iter__(self: Any) -> Iterator[Tensor]:
        if self.ndim and not are_known(self.shape[:1]):
            return _entries(self)
        return iter(shapes.unstack(self) if len(self) else ())

    def __contains__(self: Any, item: Any) -> bool:
        return isinstance(item, _COMPARABLE) and bool((self == item).any())

    @property
    def __array_priority__(self) -> float:
        """NumPy computes `ndarray * tensor`. It leaves `numpy_scalar * tensor` to us in graph mode alone."""
        return -1.0 if staging.in_graph_mode() else -math.inf

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = to_numpy(self._data)
        return array.astype(dtype or array.dtype, copy=bool(copy))

    def __str__(self) -> str:
        return str(to_numpy(self._data, "a tensor is turned into text"))

    def __repr__(self: Any) -> str:
        return printing.describe(to_numpy(self._data, "a tensor is turned into text"), self.dtype, self.shape)

    def __format__(self, spec: str) -> str:
        return format(single_value(self, "a format"), spec) if spec else str(self)
