"""The Tensor class: construction, properties, and the table of its methods."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import checks, devices, dtypes, staging, tape
from zoospore._core.conversion import share, to_numpy, to_payload
from zoospore._core.custom_gradient import HookHandle, run_hook, with_hook
from zoospore._core.dtypes import FROM_TORCH, Type, torch_dtype
from zoospore._core.holder import register_tensor_class, wrap
from zoospore._kernels import (
    activation,
    arithmetic,
    arrangement,
    creation,
    indexing,
    linalg,
    logic,
    mathematics,
    reduction,
    shapes,
    writes,
)
from zoospore._kernels.elementwise import Number, Operand
from zoospore._tensor import inplace, overloads
from zoospore._tensor.initializers import Initializer
from zoospore._tensor.methods import method
from zoospore._tensor.protocols import PythonProtocols, single_value


class Tensor(PythonProtocols):
    """An n-dimensional array. Python and NumPy data is copied; another Tensor's memory is shared.

    With `shape` and `dtype` in place of data, `init` gives the values (zeros without it). A size of
    None makes a placeholder that only describes inputs, for `Cell.set_inputs`.
    """

    #: Applied to this tensor's gradient when a transform differentiates with respect to it.
    _hooks: tuple[Callable[[Tensor], Tensor | None], ...] = ()
    #: The shape of a placeholder, with -1 for a size that varies; (-2,) if the rank does.
    _declared_shape: tuple[builtins.int, ...] | None = None

    def __init__(
        self,
        input_data: Any = None,
        dtype: Type | None = None,
        shape: Any = None,
        init: Initializer | None = None,
        const_arg: builtins.bool = False,
        device: str | None = None,
    ) -> None:
        if input_data is not None:
            if init is not None or shape is not None:
                raise ValueError("For 'Tensor', give either 'input_data' or 'shape' and 'init', not both.")
            payload = to_payload(input_data, None if dtype is None else torch_dtype(dtype))
        elif dtype is None or (shape is None and init is not None):
            raise TypeError("For 'Tensor', give 'input_data', or else 'shape' and 'dtype'.")
        elif init is not None:
            payload = init.make(checks.integers("Tensor", "shape", shape, 0), dtypes.as_dtype(dtype))
        elif shape is None or (isinstance(shape, tuple | list) and None in shape):
            self._declared_shape = (-2,) if shape is None else tuple(-1 if s is None else s for s in shape)
            payload = creation.zeros([max(size, 0) for size in self._declared_shape], dtype)._data
        else:
            payload = creation.zeros(shape, dtype)._data
        self._data = payload if device is None else payload.to(devices.resolve(device))

    @staticmethod
    def from_numpy(array: NDArray[Any]) -> Tensor:
        """A Tensor over the memory of `array`, if that is contiguous and writable; otherwise a copy."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"For 'from_numpy', expected a NumPy array, but got {type(array).__name__}.")
        if not (array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative):
            return Tensor(array)
        payload = share(array).to(devices.current())
        if (tracer := staging.state.tracer) is not None:
            tracer.forbid_writes(payload, "a tensor that shares memory with NumPy is written to")
        return wrap(payload)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), (self.asnumpy(), vars(self))

    def __setstate__(self, state: tuple[NDArray[Any], dict[str, Any]]) -> None:
        self._data = to_payload(state[0])
        vars(self).update(state[1])

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor:
        copied = object.__new__(type(self))
        copied._data = self._data.clone()
        vars(copied).update(vars(self))
        return copied

    @property
    def shape(self) -> tuple[builtins.int, ...]:
        """The size of each axis; -1 where a placeholder leaves it open."""
        return self._declared_shape or tuple(self._data.shape)

    @property
    def dtype(self) -> Type:
        """The element type."""
        return FROM_TORCH[self._data.dtype]

    @property
    def ndim(self) -> builtins.int:
        """The number of axes."""
        return self._data.ndim

    @property
    def size(self) -> builtins.int:
        """The number of elements."""
        return self._data.numel()

    @property
    def itemsize(self) -> builtins.int:
        """The bytes in one element."""
        return self._data.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        """The bytes in all elements."""
        return self.size * self.itemsize

    @property
    def strides(self) -> tuple[builtins.int, ...]:
        """The step along each axis, in bytes."""
        return tuple(step * self.itemsize for step in self._data.stride())

    @property
    def device(self) -> str:
        """'CPU' or 'GPU'."""
        return devices.target_of(self._data.device)

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return self.transpose()

    def stride(self, dim: builtins.int | None = None) -> Any:
        """The step along one axis, or a list of them all, in elements."""
        steps = list(self._data.stride())
        return steps if dim is None else steps[checks.axis("stride", dim, self.ndim)]

    def dim(self) -> builtins.int:
        """The number of axes."""
        return self._data.ndim

    def numel(self) -> builtins.int:
        """The number of elements."""
        return self._data.numel()

    def is_contiguous(self) -> builtins.bool:
        """Whether the elements lie in memory in row-major order."""
        return self._data.is_contiguous()

    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a real float."""
        return self._data.dtype.is_floating_point

    def asnumpy(self) -> NDArray[Any]:
        """The values as a NumPy array, which on a CPU shares this tensor's memory."""
        return to_numpy(self._data)

    numpy = asnumpy

    def item(self) -> Any:
        """The only element, as a Python number."""
        return single_value(self, "item()")

    def tolist(self) -> Any:
        """The values as nested lists."""
        return to_numpy(self._data, "tolist() needs the values of a tensor").tolist()

    def init_data(self, slice_index: Any = None, shape: Any = None, opt_shard_group: Any = None) -> Tensor:
        """This tensor: initial values are drawn when it is made."""
        if (slice_index, shape, opt_shard_group) != (None, None, None):
            raise NotImplementedError("For 'init_data', zoospore does not offer slices of initial values.")
        return self

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Calls `hook` on this tensor's gradient; what it returns, unless None, replaces the gradient."""
        if not callable(hook):
            raise TypeError(f"For 'register_hook', the hook must be callable, but got {hook!r}.")
        if self._data.requires_grad and tape.state.tape.recording:
            return HookHandle(self._data.register_hook(lambda gradient: run_hook(hook, gradient)).remove)
        if staging.state.tracer is not None:
            self._data = with_hook(self._data, hook)
            return HookHandle(lambda: staging.eager_only("a hook is removed"))
        self._hooks += (hook,)
        return HookHandle(lambda: setattr(self, "_hooks", tuple(h for h in self._hooks if h is not hook)))

    def astype(self, dtype: Any, copy: builtins.bool = True) -> Tensor:
        """This tensor in another dtype. As in MindSpore, one that already has it is never copied."""
        return creation.cast(self, dtype)

    def float(self) -> Tensor:
        """This tensor as float32."""
        return creation.cast(self, dtypes.float32)

    def half(self) -> Tensor:
        """This tensor as float16."""
        return creation.cast(self, dtypes.float16)

    def int(self) -> Tensor:
        """This tensor as int32."""
        return creation.cast(self, dtypes.int32)

    def long(self) -> Tensor:
        """This tensor as int64."""
        return creation.cast(self, dtypes.int64)

    def bool(self) -> Tensor:
        """This tensor as bool."""
        return creation.cast(self, dtypes.bool_)

    def real(self) -> Tensor:
        """The real part."""
        return wrap(torch.real(self._data))

    def imag(self) -> Tensor:
        """The imaginary part; zeros for a real tensor."""
        return wrap(self._data.imag) if self._data.is_complex() else creation.zeros_like(self)

    def contiguous(self) -> Tensor:
        """This tensor in row-major order, copied only if it has to be."""
        return wrap(self._data.contiguous())

    def reshape(self, *shape: Any) -> Tensor:
        """The same elements in another shape, as a view where the layout allows one."""
        return shapes.reshape(self, checks.spread(shape))

    view = reshape

    def permute(self, *dims: Any) -> Tensor:
        """A view with the axes in another order."""
        return shapes.transpose(self, checks.spread(dims))

    def broadcast_to(self, *shape: Any) -> Tensor:
        """A view that repeats axes of size one."""
        return shapes.broadcast_to(self, checks.spread(shape))

    def squeeze(self, *axis: Any) -> Tensor:
        """A view without the given axes, or all, of size one."""
        return shapes.squeeze(self, checks.spread(axis))

    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """A view with a new axis of size one."""
        return shapes.expand_dims(self, dim)

    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` entries of an axis."""
        return shapes.narrow(self, dim, start, length)

    def add(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`self + alpha * other`."""
        return arithmetic.add(self, inplace.scaled(other, alpha))

    def sub(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`self - alpha * other`."""
        return arithmetic.sub(self, inplace.scaled(other, alpha))

    def matmul(self, tensor2: Tensor) -> Tensor:
        """`self @ tensor2`."""
        return linalg.matmul(self, tensor2)

    mul = method(arithmetic.mul)
    div = method(arithmetic.div)
    pow = method(arithmetic.pow)
    maximum = method(arithmetic.maximum)
    minimum = method(arithmetic.minimum)
    clamp = clip = method(arithmetic.clamp)

    abs = method(mathematics.abs)
    neg = method(mathematics.neg)
    sign = method(mathematics.sign)
    square = method(mathematics.square)
    sqrt = method(mathematics.sqrt)
    rsqrt = method(mathematics.rsqrt)
    exp = method(mathematics.exp)
    log = method(mathematics.log)
    sin = method(mathematics.sin)
    cos = method(mathematics.cos)
    tanh = method(mathematics.tanh)
    floor = method(mathematics.floor)
    ceil = method(mathematics.ceil)
    isnan = method(mathematics.isnan)
    isfinite = method(mathematics.isfinite)
    sigmoid = method(activation.sigmoid)

    equal = eq = method(logic.equal)
    masked_fill = method(logic.masked_fill)

    sum = overloads.sum
    mean = overloads.mean
    all = overloads.all
    any = overloads.any
    max = overloads.max
    min = overloads.min
    argmax = overloads.argmax
    argmin = overloads.argmin
    amax = method(reduction.amax)
    amin = method(reduction.amin)
    prod = overloads.prod
    std = overloads.std
    var = overloads.var

    transpose = overloads.transpose
    flatten = overloads.flatten
    split = overloads.split
    gather = overloads.gather
    gather_elements = method(indexing.gather_elements)
    swapaxes = method(shapes.swapaxes)
    expand_dims = method(shapes.expand_dims)
    tile = method(arrangement.tile)
    flip = method(arrangement.flip)

    to = overloads.to
    clone = copy = method(creation.clone)

    copy_ = method(writes.copy_)
    add_ = inplace.add_
    sub_ = inplace.sub_
    mul_ = inplace.mul_
    div_ = inplace.div_
    clamp_ = inplace.clamp_
    masked_fill_ = inplace.masked_fill_
    exp_ = inplace.exp_
    tanh_ = inplace.tanh_
    sigmoid_ = inplace.sigmoid_
    fill_ = inplace.fill_
    zero_ = inplace.zero_


register_tensor_class(Tensor)


def tensor(
    input_data: Any = None,
    dtype: Type | None = None,
    shape: Any = None,
    init: Initializer | None = None,
    const_arg: bool = False,
) -> Tensor:
    """The same as `Tensor(...)`."""
    return Tensor(input_data, dtype, shape, init, const_arg)


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Tensor or a Parameter."""
    return isinstance(obj, Tensor)


from_numpy = Tensor.from_numpy
