"""The Tensor class: construction, properties, and access to its values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks, devices, dtypes, shadows, staging, tape
from zoospore._core.conversion import share, to_numpy, to_payload
from zoospore._core.custom_gradient import HookHandle, hook_integers, run_hook, with_hook
from zoospore._core.dtypes import FROM_TORCH, Type, torch_dtype
from zoospore._core.holder import register_tensor_class, wrap
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.families.arrays import ArrayMethods
from zoospore._eager.tensor.families.conversions import ConversionMethods
from zoospore._eager.tensor.families.elementwise import ElementwiseMethods
from zoospore._eager.tensor.families.images import ImageMethods
from zoospore._eager.tensor.families.indexing import IndexingMethods
from zoospore._eager.tensor.families.inplace import InplaceMethods
from zoospore._eager.tensor.families.linalg import LinalgMethods
from zoospore._eager.tensor.families.memory import MemoryMethods
from zoospore._eager.tensor.families.reductions import ReductionMethods
from zoospore._eager.tensor.families.sampling import SamplingMethods
from zoospore._eager.tensor.families.search import SearchMethods
from zoospore._eager.tensor.families.shapes import ShapeMethods
from zoospore._eager.tensor.families.sparse import SparseMethods
from zoospore._eager.tensor.families.statistics import StatisticsMethods
from zoospore._eager.tensor.initializers import Initializer, initialise
from zoospore._eager.tensor.protocols import PythonProtocols, single_value
from zoospore._eager.tensor.strings import StringMethods, as_text


class Symbol:
    """A size that varies, in the shape of a placeholder. Its limits are hints for MindSpore's compiler."""

    def __init__(
        self,
        max: int = 0,
        min: int = 1,
        divisor: int = 1,
        remainder: int = 0,
        unique: bool = False,
        **kawgs: Any,
    ) -> None:
        self.max, self.min = checks.integer("Symbol", "max", max, 0), checks.integer("Symbol", "min", min, 1)
        self.divisor, self.unique = checks.integer("Symbol", "divisor", divisor, 1), unique
        self.remainder = int(checks.number_in("Symbol", "remainder", remainder, 0, divisor - 1))


def _is_open(size: Any) -> bool:
    return size is None or isinstance(size, Symbol)


class Tensor(
    PythonProtocols,
    ArrayMethods,
    ShapeMethods,
    IndexingMethods,
    ConversionMethods,
    ElementwiseMethods,
    ImageMethods,
    InplaceMethods,
    LinalgMethods,
    MemoryMethods,
    ReductionMethods,
    SearchMethods,
    SparseMethods,
    StatisticsMethods,
    SamplingMethods,
):
    """An n-dimensional array of one dtype, on a CPU or a GPU.

    Give it data; or `shape` and `dtype`, with `init` for values other than zeros. Python's operators and
    subscripts work on it, and most of `ops` is there as methods. Unlike in NumPy, `x += 1` binds `x` to a new
    Tensor, and leaves its aliases as they were.

    Args:
        input_data: a number, nested lists or tuples, or a NumPy array, which are copied; or a Tensor, whose
            memory is shared unless the dtype or the device changes.
        dtype: the element type. By default Python's floats give float32 and its ints int64, but an array
            keeps its dtype, so NumPy's usual floats give float64.
        shape: the sizes, in place of `input_data`. A size of None makes a placeholder, which only describes
            inputs, for `Cell.set_inputs`.
        init: an initialiser from `common.initializer`, with `shape` and `dtype`.
        const_arg: if True, a graph's gradients have no place for this argument.
        device: 'CPU' or 'GPU'; by default the current device.

    Examples:
        >>> x = Tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> print(x.shape, x.dtype, x[1] * 10)
        (2, 2) Float32 [30. 40.]
        >>> print(Tensor(np.ones(2)).dtype, Tensor(np.ones(2), ms.float16).dtype)
        Float64 Float16
        >>> print(Tensor(shape=(3,), dtype=ms.int32, init=ms.common.initializer.One()))
        [1 1 1]
    """

    #: Applied to this tensor's gradient when a transform differentiates with respect to it.
    _hooks: tuple[Callable[[Tensor], Tensor | None], ...] = ()
    #: The shape of a placeholder, with -1 for a size that varies; (-2,) if the rank does.
    _declared_shape: tuple[int, ...] | None = None
    #: Whether initial values are still to be drawn. Here they are there whenever something needs them.
    has_init = False
    init = None
    const_arg = False
    #: The flags of a weight. Programs give them to Tensors to make parameters of their own.
    param_info: object = None

    def __init__(
        self,
        input_data: Any = None,
        dtype: Type | None = None,
        shape: Any = None,
        init: Initializer | None = None,
        const_arg: bool = False,
        device: str | None = None,
    ) -> None:
        if input_data is not None:
            if init is not None or shape is not None:
                raise ValueError("For 'Tensor', give either 'input_data' or 'shape' and 'init', not both.")
            try:
                payload = to_payload(input_data, None if dtype is None else torch_dtype(dtype))
            except TypeError:
                if self.__class__ is not Tensor or (text := as_text(input_data, dtype)) is None:
                    raise
                self.__class__ = StringTensor
                vars(self)["_array"] = text
                return
        elif dtype is None or (shape is None and init is not None):
            raise TypeError("For 'Tensor', give 'input_data', or else 'shape' and 'dtype'.")
        elif init is not None:
            initialise(self, init, checks.integers("Tensor", "shape", shape, 0), dtypes.as_dtype(dtype))
            if device is None:
                return
            payload = self._data
        elif shape is None or (isinstance(shape, tuple | list) and any(map(_is_open, shape))):
            self._declared_shape = (-2,) if shape is None else tuple(-1 if _is_open(s) else s for s in shape)
            payload = creation.zeros([max(size, 0) for size in self._declared_shape], dtype)._data
        else:
            payload = creation.zeros(shape, dtype)._data
        self._data = payload if device is None else payload.to(devices.named(device))
        if const_arg is not False:
            self.set_const_arg(const_arg)

    @staticmethod
    def from_numpy(array: NDArray[Any]) -> Tensor:
        """A Tensor over the memory of a NumPy array, so that a write to either shows in both.

        It is a copy instead if the current device is a GPU, or the array is not C-contiguous, writable and in
        the machine's byte order.

        Args:
            array: a NumPy array.

        Returns:
            A Tensor with the array's shape and dtype.

        Examples:
            >>> print(Tensor.from_numpy(np.arange(3.0)))
            [0. 1. 2.]
        """
        if not isinstance(array, np.ndarray):
            raise TypeError(f"For 'from_numpy', expected a NumPy array, but got {type(array).__name__}.")
        is_shareable = array.flags.c_contiguous and array.flags.writeable and array.dtype.isnative
        if not is_shareable or array.dtype.kind in "SU":
            return Tensor(array)
        payload = share(array).to(devices.current())
        if (tracer := staging.state.tracer) is not None:
            tracer.forbid_writes(payload, "a tensor that shares memory with NumPy is written to")
        return wrap(payload)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (self.__class__,), (self.asnumpy(), vars(self))

    def __setstate__(self, state: tuple[NDArray[Any], dict[str, Any]]) -> None:
        self._data = to_payload(state[0])
        vars(self).update(state[1])

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        copied = object.__new__(self.__class__)
        copied._data = self._data.clone()
        vars(copied).update(vars(self))
        return copied

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis; -1 where a placeholder leaves it open."""
        return self._declared_shape or tuple(self._data.shape)

    @property
    def dtype(self) -> Type:
        """The element type."""
        return FROM_TORCH[self._data.dtype]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._data.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._data.numel()

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self._data.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all elements."""
        return self.size * self.itemsize

    # Programs that replace the public members build theirs on these.
    _shape, _dtype, _size, _itemsize = shape, dtype, size, itemsize

    @property
    def strides(self) -> tuple[int, ...]:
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

    def stride(self, dim: int | None = None) -> Any:
        """The step along one axis, or a list of them all, in elements."""
        steps = list(self._data.stride())
        return steps if dim is None else steps[checks.axis("stride", dim, self.ndim)]

    def dim(self) -> int:
        """The number of axes."""
        return self._data.ndim

    ndimension = dim

    def numel(self) -> int:
        """The number of elements."""
        return self._data.numel()

    nelement = numel

    def is_complex(self) -> bool:
        """Whether the dtype is complex."""
        return self._data.dtype.is_complex

    def is_signed(self) -> bool:
        """Whether the dtype has negative numbers."""
        return self._data.dtype.is_signed

    def value(self) -> Tensor:
        """This tensor; a Parameter gives a copy."""
        return self

    @property
    def data(self) -> Tensor:
        """The same memory, outside any gradient."""
        return wrap(staging.detach(self._data))

    @data.setter
    def data(self, value: Any) -> None:
        self.assign_value(wrap(staging.detach(to_payload(value))))

    def flush_from_cache(self) -> None:
        """Nothing is left to write back: there is no embedding cache between a tensor and its memory."""

    def set_const_arg(self, const_arg: bool = True) -> Tensor:
        """Sets `const_arg`. A graph's gradients have no place for such an argument."""
        if not isinstance(const_arg, bool):
            raise TypeError(f"For 'set_const_arg', 'const_arg' must be a bool, but got {const_arg!r}.")
        self.const_arg = const_arg
        return self

    def is_contiguous(self) -> bool:
        """Whether the elements lie in memory in row-major order."""
        return self._data.is_contiguous()

    def is_floating_point(self) -> bool:
        """Whether the dtype is a real float."""
        return self._data.dtype.is_floating_point

    def asnumpy(self) -> NDArray[Any]:
        """The values as a NumPy array.

        Returns:
            An array of the same shape and dtype. On a CPU it shares this Tensor's memory, so copy it to keep
            values that will be overwritten, such as a weight's. From a GPU it is a copy.

        Examples:
            >>> Tensor([1.5, 2.5]).asnumpy()
            array([1.5, 2.5], dtype=float32)
        """
        return to_numpy(self._data)

    numpy = asnumpy

    def item(self) -> Any:
        """The only element, as a Python number. On a GPU, this waits for the work that computes it.

        Returns:
            A bool, int, float or complex. A Tensor with more elements, or with none, raises ValueError.

        Examples:
            >>> Tensor([[2.5]]).item()
            2.5
        """
        return single_value(self, "item()")

    _item = item

    def tolist(self) -> Any:
        """The values as nested lists."""
        return to_numpy(self._data, "tolist() needs the values of a tensor").tolist()

    def init_data(self, slice_index: Any = None, shape: Any = None, opt_shard_group: Any = None) -> Tensor:
        """This tensor: its values are there whenever something needs them."""
        if (slice_index, shape, opt_shard_group) != (None, None, None):
            raise NotImplementedError("For 'init_data', zoospore does not offer slices of initial values.")
        return self

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Calls `hook` on this tensor's gradient; what it returns, unless None, replaces the gradient."""
        if not callable(hook):
            raise TypeError(f"For 'register_hook', the hook must be callable, but got {hook!r}.")
        if self._is_state:
            # The hook outlasts the transform or the trace that is running.
            staging.eager_only("a hook is put on a Parameter")
        elif self._data.requires_grad and tape.state.tape.recording:
            return HookHandle(self._data.register_hook(lambda gradient: run_hook(hook, gradient)).remove)
        elif (following := shadows.current()) is not None and following.follows(self._data):
            return hook_integers(following, self, hook)
        elif (tracer := staging.state.tracer) is not None:
            self._data = with_hook(self._data, hook, tracer.sees_every_use(self._data))
            return HookHandle(lambda: staging.eager_only("a hook is removed"))
        # One function may be registered twice, and removed once.
        self._hooks += (entry := partial(hook),)
        return HookHandle(lambda: setattr(self, "_hooks", tuple(h for h in self._hooks if h is not entry)))

    def hooks(self) -> list[Callable[[Tensor], Tensor | None]]:
        """The hooks that stay with this tensor from one gradient to the next."""
        return [cast(partial[Tensor | None], entry).func for entry in self._hooks]


class StringTensor(StringMethods, Tensor):  # type: ignore[misc]
    """What `Tensor` makes of bytes, or of a NumPy array of strings."""


register_tensor_class(Tensor)


def tensor(
    input_data: Any = None,
    dtype: Type | None = None,
    shape: Any = None,
    init: Initializer | None = None,
    const_arg: bool = False,
    device: str | None = None,
) -> Tensor:
    """Makes a Tensor. It is the same as `Tensor(...)`, which says more.

    Args:
        input_data: a number, nested lists or tuples, a NumPy array or a Tensor.
        dtype: the element type. By default Python's floats give float32, its ints int64, and an array its
            own.
        shape, init: the sizes and an initialiser, in place of `input_data`. They need a `dtype`.
        const_arg: if True, a graph's gradients have no place for this argument.
        device: 'CPU' or 'GPU'; by default the current device.

    Returns:
        A Tensor. Python and NumPy data is copied into it.

    Examples:
        >>> print(ms.tensor([1, 2], ms.float32))
        [1. 2.]
    """
    return Tensor(input_data, dtype, shape, init, const_arg, device)


def is_tensor(obj: object) -> bool:
    """Whether an object is a Tensor or a Parameter.

    Args:
        obj: any value.

    Returns:
        A Python bool.

    Examples:
        >>> ops.is_tensor(Tensor([1])), ops.is_tensor(np.array([1]))
        (True, False)
    """
    return isinstance(obj, Tensor)


from_numpy = Tensor.from_numpy
