"""Parameter: a named Tensor that belongs to a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from types import SimpleNamespace

import torch

from zoospore._core import checks, devices, lazy_data, overlay, staging
from zoospore._core.conversion import Data, to_payload
from zoospore._core.custom_gradient import HookHandle
from zoospore._core.dtypes import Type, torch_dtype
from zoospore._core.holder import wrap
from zoospore._distributed import accumulators, slices
from zoospore._distributed.layouts import split_of
from zoospore._eager.tensor.initializers import Init, initializer
from zoospore._eager.tensor.tensor import Tensor

UNNAMED = "Parameter"


def _own_copy(data: Data, dtype: torch.dtype | None = None) -> torch.Tensor:
    payload = to_payload(data, dtype)
    if isinstance(data, Tensor):
        payload = staging.detach(payload).clone(memory_format=torch.contiguous_format)
    return payload


class ParameterInfo:
    """A Parameter's name and flags, apart from its values. Reads and writes go through to `obj`."""

    FIELDS = ("name", "requires_grad", "layerwise_parallel", "parallel_optimizer", "comm_fusion", "key")
    obj: object

    def __init__(self, obj: object) -> None:
        vars(self)["obj"] = obj

    def __getattr__(self, name: str) -> object:
        return getattr(vars(self).get("obj"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.obj, name, value)

    def clone(self) -> ParameterInfo:
        """A copy that belongs to no Parameter."""
        return ParameterInfo(SimpleNamespace(**{name: getattr(self, name) for name in self.FIELDS}))


class Parameter(Tensor):
    """A Tensor that a Cell registers, an optimizer updates and a checkpoint holds.

    Assign it to an attribute of a Cell to register it. `set_data` and `ops.assign` change its values; `print`
    shows only its name, shape and dtype, and `value()` gives the values.

    Args:
        default_input: the first values, which are copied: a Tensor, the result of `initializer`, a NumPy
            array, a list or a number. A Python int gives int32, and a float64 array stays float64.
        name: its key in checkpoints. Without one it takes that of its attribute. When its Cell is put into
            another, it is renamed by its path, such as 'encoder.gain'.
        requires_grad: whether it is among the Cell's `trainable_params()`.
        layerwise_parallel: whether each rank has values of its own, which data parallelism leaves alone.
        parallel_optimizer: False keeps it whole under the parallel optimizer.
        storage_format: '' or 'FRACTAL_NZ', a layout of Ascend's memory. It has no effect.
        device: 'CPU' or 'GPU'; by default that of a given Tensor, or else the current device.

    Examples:
        >>> class Scale(nn.Cell):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.gain = ms.Parameter(ops.ones(2))
        ...     def construct(self, x):
        ...         return self.gain * x
        >>> net = Scale()
        >>> net.trainable_params()
        [Parameter (name=gain, shape=(2,), dtype=Float32, requires_grad=True)]
        >>> _ = net.gain.set_data(Tensor([2.0, 3.0]))
        >>> print(net(Tensor([10.0, 10.0])))
        [20. 30.]
    """

    _is_state = _looks_through = True
    _data = overlay.LOOKING_THROUGH

    name = UNNAMED
    requires_grad = True
    # What programs read and set for MindSpore's parallel modes and embedding cache.
    layerwise_parallel = parallel_optimizer_comm_recompute = sliced = cache_enable = is_init = False
    parallel_optimizer = True
    comm_fusion = 1
    key = -1
    cache_shape: tuple[int, ...] = ()
    inited_param = init_mode = None

    def __init__(
        self,
        default_input: Data,
        name: str | None = None,
        requires_grad: bool = True,
        layerwise_parallel: bool = False,
        parallel_optimizer: bool = True,
        storage_format: str = "",
        device: str | None = None,
    ) -> None:
        staging.eager_only("a Parameter is created")
        if name is not None and not isinstance(name, str):
            raise ValueError(f"For 'Parameter', 'name' must be a str, but got {name!r}.")
        if not isinstance(requires_grad, bool):
            raise TypeError(f"For 'Parameter', 'requires_grad' must be a bool, but got {requires_grad!r}.")
        checks.one_of("Parameter", "storage_format", storage_format, ("", "FRACTAL_NZ"))
        place = None if device is None else devices.resolve(device)
        if (source := lazy_data.source_of(default_input)) is not None:
            lazy_data.defer(self, source, place)
        else:
            payload = _own_copy(default_input, torch.int32 if default_input.__class__ is int else None)
            self._data = payload if place is None else payload.to(place)
        self.name = (name or "").strip() or UNNAMED
        self.requires_grad = requires_grad
        self.layerwise_parallel = layerwise_parallel
        self.parallel_optimizer = parallel_optimizer

    def __repr__(self) -> str:
        return (
            f"Parameter (name={self.name}, shape={self.shape}, dtype={self.dtype}, "
            f"requires_grad={self.requires_grad})"
        )

    __str__ = __repr__

    @property
    def data(self) -> Tensor:
        """The Parameter itself."""
        return self

    @data.setter
    def data(self, value: Data) -> None:
        self.set_data(value)

    @property  # type: ignore[override]
    def param_info(self) -> ParameterInfo:
        """The name and flags. Optimizers assign a clone of a weight's to its state."""
        return ParameterInfo(self)

    @param_info.setter
    def param_info(self, info: ParameterInfo) -> None:
        for name in ParameterInfo.FIELDS:
            setattr(self, name, getattr(info, name))

    def init_data(self, layout: object = None, set_sliced: bool = False) -> Tensor:  # type: ignore[override]
        """This Parameter: its values are there whenever something needs them."""
        return super().init_data(layout)

    def register_hook(self, hook_fn: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Calls `hook_fn` on the gradient; what it returns, unless None, replaces the gradient."""
        return super().register_hook(hook_fn)

    def value(self) -> Tensor:
        """A copy of the values."""
        return wrap(self._data.clone())

    def set_data(self, data: Data, slice_shape: bool = False) -> Parameter:
        """Takes a copy of `data`, of any shape, in the present dtype. Existing views keep the old values.

        A Parameter that is split among the ranks takes its part of whole values.
        """
        old = lazy_data.stand_in(self)
        if (source := lazy_data.source_of(data)) is None or staging.state.tracer is not None:
            self._data = _own_copy(data, old.dtype).to(old.device)
        elif (split := split_of(self)) is not None and source.shape == split.shape:
            slices.hold(self, split, split.read(source).to(old.device, old.dtype))
        elif lazy_data.source_of(self) is not None:
            lazy_data.defer(self, source.cast(old.dtype), old.device)
        else:
            self._data = source.part().to(old.device, old.dtype)
        return self

    def set_dtype(self, dtype: Type) -> Type:
        """Converts this Parameter itself."""
        if (source := lazy_data.source_of(self)) is None or staging.state.tracer is not None:
            return super().set_dtype(dtype)
        lazy_data.defer(self, source.cast(torch_dtype(dtype)), lazy_data.stand_in(self).device)
        return dtype

    def clone(self, init: Init = "same") -> Parameter:
        """A Parameter like this one, with these values or with those of an initialiser."""
        staging.eager_only("a Parameter is created")
        cloned = object.__new__(self.__class__)
        vars(cloned).update(vars(self), _hooks=(), _source=None, _is_optimizer_state=False)
        with lazy_data.deferring() if lazy_data.source_of(self) else nullcontext():
            same = isinstance(init, str) and init == "same"
            values = self if same else initializer(init, self.shape, self.dtype)
        if (split := split_of(self)) is not None:
            cloned._data = self._stored
            slices.hold(cloned, split, _own_copy(values))
        elif (source := lazy_data.source_of(values)) is not None:
            lazy_data.defer(cloned, source)
        else:
            cloned._data = _own_copy(values)
        return cloned

    def copy(self) -> Parameter:
        """A Parameter like this one, with its own copy of the values."""
        return self.clone()


class ParameterTuple(tuple[Parameter, ...]):
    """A tuple of Parameters, whose members a Cell registers, each under its own name.

    Optimizers keep their weights in one, and make their state with `clone`.

    Args:
        iterable: the Parameters. Two different ones may not have been given the same name.

    Examples:
        >>> weights = ms.ParameterTuple(nn.Dense(3, 2).trainable_params())
        >>> [moment.name for moment in weights.clone("moment", init="zeros")]
        ['moment.weight', 'moment.bias']
    """

    def __new__(cls, iterable: Iterable[Parameter]) -> ParameterTuple:
        members, names = tuple(iterable), dict[str, Parameter]()
        for member in members:
            if not isinstance(member, Parameter):
                raise TypeError(f"A ParameterTuple holds Parameters, but got {type(member).__name__}.")
            if member.name != UNNAMED and names.setdefault(member.name, member) is not member:
                raise ValueError(f"Two Parameters are named {member.name!r}. Give each a name of its own.")
        return super().__new__(cls, members)

    def clone(self, prefix: str, init: Init = "same") -> ParameterTuple:
        """Clones of the members, named `prefix.name`."""
        clones = [member.clone(init) for member in self]
        for cloned in clones:
            cloned.name = f"{prefix}.{cloned.name}"
        if prefix == accumulators.PREFIX:
            accumulators.link(self, clones)
        return ParameterTuple(clones)
