"""Operators whose computation the user supplies."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from zoospore._cell.calls import call_with_rule
from zoospore._core import checks, staging
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions import calling, registration
from zoospore._extensions.hybrid import Kernel
from zoospore._extensions.libraries import LibraryFunction
from zoospore.ops._primitive import Primitive

Function = Callable[..., Any]


def _function(operator: str, argument: str, value: Any) -> Function:
    if not callable(value):
        raise TypeError(f"For '{operator}', '{argument}' must be a function, but got {value!r}.")
    function: Function = value
    return function


class Custom(Primitive):
    """A function of NumPy arrays ("pyfunc"), an `ops.kernel` ("hybrid") or "file:function" in C ("aot").

    `out_shape` and `out_dtype` are values, or functions of the inputs' shapes or dtypes; a kernel needs
    neither. `bprop(*inputs, out, dout)` gives the inputs' gradients.
    """

    def __init__(
        self,
        func: Function | str,
        out_shape: Any = None,
        out_dtype: Any = None,
        func_type: str = "pyfunc",
        bprop: Function | None = None,
        reg_info: Any = None,
    ) -> None:
        super().__init__("Custom")
        if func_type in ("akg", "tbe", "aicpu", "julia"):
            raise NotImplementedError(f"For 'Custom', zoospore does not offer func_type={func_type!r}.")
        self.func_type = checks.one_of("Custom", "func_type", func_type, ("pyfunc", "hybrid", "aot"))
        self._library = LibraryFunction(func) if func_type == "aot" else None
        if func_type == "hybrid" and not isinstance(func, Kernel):
            raise TypeError("For 'Custom', a 'hybrid' function must be decorated with ops.kernel.")
        self.func = func if self._library else _function("Custom", "func", func)
        if (out_shape is None or out_dtype is None) and not isinstance(func, Kernel):
            raise ValueError(
                "For 'Custom', 'out_shape' and 'out_dtype' are needed unless 'func' is a kernel."
            )
        self.out_shape, self.out_dtype = out_shape, out_dtype
        self.bprop = bprop and _function("Custom", "bprop", bprop)
        self._records = registration.records_in("Custom", reg_info or getattr(func, "reg_info", None))

    def __call__(self, *args: Any) -> Any:
        return self._call(args, self.out_shape, self.out_dtype, self.bprop)

    @staging.opaque
    def _call(self, args: Sequence[Any], shapes: Any, dtypes: Any, bprop: Function | None) -> Any:
        func: Any = self.func
        if shapes is None or dtypes is None:
            results = func.infer(args)
        else:
            results = calling.infer("Custom", shapes, dtypes, args)
        body = self._library or calling.python_body("Custom", func.run if isinstance(func, Kernel) else func)
        return calling.call("Custom", body, results, args, bprop, self._records)


def _array_or_number(payload: torch.Tensor) -> Any:
    return calling.as_array(payload) if payload.ndim else payload.item()


class PyFunc(Primitive):
    """A function of NumPy arrays and numbers. It takes a tuple of Tensors and gives one.

    It runs once for each call, in program order, whether or not it is `stateful`.
    """

    def __init__(
        self,
        fn: Function,
        in_types: Sequence[Type],
        in_shapes: Sequence[Sequence[int]],
        out_types: Sequence[Type],
        out_shapes: Sequence[Sequence[int]],
        stateful: bool = True,
    ) -> None:
        super().__init__()
        if len(in_types) != len(in_shapes) or len(out_types) != len(out_shapes):
            raise ValueError("For 'PyFunc', there must be one shape for each dtype.")
        self.fn, self.stateful = _function("PyFunc", "fn", fn), stateful
        self.in_types, self.in_shapes = list(in_types), list(in_shapes)
        self.out_types, self.out_shapes = list(out_types), list(out_shapes)

    @staging.opaque
    def __call__(self, *inputs: Tensor | Sequence[Tensor]) -> Any:
        given: Any = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], tuple | list) else inputs
        if len(given) != len(self.in_types):
            raise ValueError(f"For 'PyFunc', expected {len(self.in_types)} inputs, but got {len(given)}.")
        for tensor, dtype, shape in zip(given, self.in_types, self.in_shapes, strict=True):
            if getattr(tensor, "dtype", None) != dtype:
                raise TypeError(f"For 'PyFunc', expected a Tensor of {dtype}, but got {tensor!r}.")
            if tensor.shape != tuple(shape) and min(shape, default=0) >= 0:
                raise ValueError(f"For 'PyFunc', expected the shape {tuple(shape)}, but got {tensor.shape}.")
        results = calling.infer("PyFunc", self.out_shapes, self.out_types, given)
        return calling.call(
            "PyFunc", calling.python_body("PyFunc", self.fn, _array_or_number), results, given
        )


class Morph(Primitive):
    """A function of Tensors as one Primitive. Its gradient is `bprop_fn(*inputs, out, dout)`, or its own.

    The function itself shows its result's type, so `infer_shape` and `infer_dtype` are only kept.
    """

    def __init__(
        self, fn: Function, infer_shape: Function, infer_dtype: Function, bprop_fn: Function | None = None
    ) -> None:
        super().__init__()
        self.fn, self.infer_shape, self.infer_dtype = _function("Morph", "fn", fn), infer_shape, infer_dtype
        self.bprop_fn = bprop_fn and _function("Morph", "bprop_fn", bprop_fn)

    def __call__(self, *args: Any) -> Any:
        if self.bprop_fn is None:
            return self.fn(*args)
        return call_with_rule("Morph", self.fn, self.bprop_fn, args, {})
