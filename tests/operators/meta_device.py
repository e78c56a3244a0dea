"""Selects torch's `meta` device in place of a GPU, and holds its tensors to CUDA's rules.

A meta tensor has no values, but many operators read some. So the memory of each has a twin on the CPU, on
which the dispatcher's operators really run. zoospore sees the meta tensors alone.
"""

import re
from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from zoospore._core import bounds, devices, random, samplers
from zoospore._core.torch_private import DispatchMode

aten = torch.ops.aten
META, CPU = torch.device("meta"), torch.device("cpu")
COPIES = (aten._to_copy, aten.copy_)
#: These take their indices from either device.
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
#: These take a 0-d CPU tensor as a number, as element-wise operators do.
FILLS = (aten.fill_, aten.masked_fill, aten.masked_fill_, aten.index_fill, aten.index_fill_, *INDEXING[1:])


class MixedDevices(BaseException):
    """No Exception, which the kernels would translate or recover from."""


class DeviceAssert(BaseException):
    """What CUDA's kernels do where the CPU's raise because of an index."""


def as_on_cuda(op, *args, **kwargs):
    if op is aten.avg_pool2d_backward.default and not args[1].is_contiguous() and any(args[4]):
        raise DeviceAssert("With padding and the channels innermost, CUDA's gradient is wrong.")
    try:
        return op(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        if re.search(r"(?i)(index|target)\b.*out of (bounds|range)|ones in mask|pivots", str(error)):
            raise DeviceAssert(f"{op}: {error}") from None
        raise


def mapped(function, value):
    if isinstance(value, list | tuple):
        return type(value)([mapped(function, item) for item in value])
    return function(value) if isinstance(value, torch.Tensor) else value


def tensors_in(value):
    found = []
    mapped(found.append, value)
    return found


def check_devices(op, args, kwargs):
    kind, operands = op.overloadpacket, tensors_in([*args, *kwargs.values()])
    if kind in COPIES or not any(x.is_meta for x in operands):
        return
    if kind in INDEXING and args[0].is_meta:
        operands = tensors_in([args[0], args[2:]])
    if kind in FILLS or torch.Tag.pointwise in op.tags:
        needs_first = kind in FILLS or op._schema.is_mutable
        operands = operands[:needs_first] + [x for x in operands if x.ndim]
    if not all(x.is_meta for x in operands):
        raise MixedDevices(f"{op} got {[(x.device.type, tuple(x.shape)) for x in operands]}")


class Operators(DispatchMode):
    """Lists the library's operators that run in its block, and holds them to CUDA's rules for indices."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.names.append(op.overloadpacket.__name__)
        return as_on_cuda(op, *args, **kwargs or {})


class Twins(DispatchMode):
    def __init__(self):
        super().__init__()
        #: Each storage's twin on the other device. Both stay alive, so that no key is used again.
        self.storages = {}

    def twin(self, x):
        storage, device = x.untyped_storage(), CPU if x.is_meta else META
        if storage._cdata not in self.storages:
            assert not x.is_meta or not x.numel(), "a meta tensor was made without the dispatcher"
            other = torch.UntypedStorage(storage.nbytes(), device=device)
            self.storages |= {storage._cdata: other, other._cdata: storage}
        made = torch.empty(0, dtype=x.dtype, device=device)
        made.set_(self.storages[storage._cdata], x.storage_offset(), x.shape, x.stride())
        torch._C._set_conj(made, x.is_conj())
        torch._C._set_neg(made, x.is_neg())
        return made

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op.namespace == "zoospore":
            with self:
                return op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        check_devices(op, args, kwargs)
        from_meta = any(x.is_meta for x in tensors_in([*args, *kwargs.values()]))
        target = kwargs.get("device") or (META if from_meta else CPU)
        if not from_meta and target != META:
            return op(*args, **kwargs)
        given = {}

        def real(x):
            made = self.twin(x) if x.is_meta else x
            given[id(made)] = x, made
            return made

        def result(x):
            if op._schema.is_mutable and id(x) in given:
                original = given[id(x)][0]
                if torch.Tag.inplace_view in op.tags or original.shape != x.shape:
                    with torch._C._AutoDispatchBelowADInplaceOrView():
                        original.set_(self.twin(x))
                return original
            return self.twin(x) if target == META else x

        settings = {key: CPU if key == "device" else mapped(real, value) for key, value in kwargs.items()}
        return mapped(result, as_on_cuda(op, *mapped(real, args), **settings))


class Literals(TorchFunctionMode):
    """torch drops Python data that is bound for the meta device before the dispatcher sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor:
            like, *args = args
            function, kwargs = torch.tensor, {"dtype": like.dtype, "device": like.device} | kwargs
        if function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta":
            return function(*args, **kwargs | {"device": CPU}).to(META)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(at) if isinstance(at, list | range) else at for at in index)
            args = args[0], index, *args[2:]
        return function(*args, **kwargs)


def draw(stream, kind, shape, dtype):
    """On a real meta device nothing is drawn."""
    return samplers.sample(stream.next_key(), kind, shape, dtype, ())


@contextmanager
def on_the_meta_device():
    generator = torch.Generator
    with (
        mock.patch.object(devices, "_current", META),
        mock.patch.object(devices, "has_used_gpu", True),
        mock.patch.object(bounds, "is_on_gpu", lambda x: x.is_meta),
        mock.patch.object(torch, "Generator", lambda device=CPU: generator()),
        # The streams outlive the twins.
        mock.patch.object(random.Stream, "follow_device", lambda self: None),
        mock.patch.object(random.Stream, "draw", draw),
        Literals(),
        Twins(),
    ):
        yield
