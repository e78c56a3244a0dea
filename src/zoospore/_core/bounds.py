"""The indices that torch's kernels accept.

A CPU kernel raises at a bad one. A CUDA kernel asserts, after which the process cannot use the GPU again. So
there the indices are checked first: by `Checked` in eager mode, and by `_graph/passes/bounds.py` in a graph.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Protocol, cast

import torch

from zoospore._core.torch_private import DispatchMode, OpOverload

#: How the names of torch's functions begin that hand indices to a kernel.
_INDEXING = (
    *("index", "gather", "scatter", "embedding", "take", "put", "masked_scatter", "max_unpool"),
    *("nll_loss", "cross_entropy", "multi_margin_loss", "__getitem__", "__setitem__"),
)
INDEX_DTYPES = (torch.int32, torch.int64)


class Operand(Protocol):
    """A tensor, or a tensor's type."""

    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def dtype(self) -> torch.dtype: ...


class Bound(NamedTuple):
    """Each element of an argument has to be in [start, stop), unless it is `ignored`."""

    position: int
    start: int
    stop: int
    #: Where the argument is a list of indices, the place in it.
    item: int | None = None
    ignored: int | None = None

    def index_in(self, args: Sequence[object]) -> object:
        given = args[self.position]
        return given if self.item is None else cast(Sequence[object], given)[self.item]


def _along(x: Operand, axis: int, *_: object) -> list[Bound]:
    """A bad axis is the kernel's to refuse."""
    shape = x.shape or [1]
    return [Bound(2, 0, shape[axis])] if -len(shape) <= axis < len(shape) else []


def _from_either_end(x: Operand, axis: int, *_: object) -> list[Bound]:
    return [bound._replace(start=-bound.stop) for bound in _along(x, axis)]


def _flat(x: Operand, *_: object) -> list[Bound]:
    return [Bound(1, -(count := math.prod(x.shape)), count)]


def _listed(x: Operand, indices: Sequence[Operand | None], *_: object) -> list[Bound]:
    found, axis = [], 0
    for item, index in enumerate(indices):
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            axis += len(index.shape)
            continue
        if index is not None and axis < len(x.shape):
            found.append(Bound(1, -x.shape[axis], x.shape[axis], item))
        axis += 1
    return found


def _labels(
    x: Operand, labels: Operand, weight: object = None, reduction: int = 1, ignored: int = -100, *_: object
) -> list[Bound]:
    return [Bound(1, 0, x.shape[len(x.shape) > 1], ignored=ignored)] if x.shape else []


def _labels_of_gradient(g: Operand, x: Operand, *others: object) -> list[Bound]:
    return [bound._replace(position=2) for bound in _RULES["nll_loss_forward"](x, *others)]


_FAMILIES: dict[str, Callable[..., list[Bound]]] = {
    "index_select index_add index_copy index_reduce gather scatter scatter_add scatter_reduce": _along,
    "index_fill": _from_either_end,
    "take put": _flat,
    "index _unsafe_index index_put _index_put_impl _unsafe_index_put": _listed,
    "embedding": lambda table, *_: [Bound(1, 0, table.shape[0])] if table.shape else [],
    "embedding_renorm": lambda table, *_: [Bound(1, -table.shape[0], table.shape[0])] if table.shape else [],
    "embedding_dense_backward": lambda g, indices, rows, *_: [Bound(1, 0, rows)],
    "nll_loss_forward nll_loss2d_forward": _labels,
    "nll_loss_backward nll_loss2d_backward": _labels_of_gradient,
}
_RULES = {name: rule for names, rule in _FAMILIES.items() for name in names.split()}


@cache
def _name_of(op: object) -> str:
    is_aten = isinstance(op, OpOverload) and op.namespace == "aten"
    return cast(OpOverload, op).overloadpacket.__name__.removesuffix("_") if is_aten else ""


def takes_indices(op: object) -> bool:
    return _name_of(op) in _RULES


def bounds_of(op: object, args: Sequence[object]) -> list[Bound]:
    """`args` has a tensor or its type for each tensor. Indices of a wrong dtype are refused on the host."""
    found = _RULES[_name_of(op)](*args) if takes_indices(op) else []
    return [bound for bound in found if cast(Operand, bound.index_in(args)).dtype in INDEX_DTYPES]


def _require_inside(index: torch.Tensor, bound: Bound) -> None:
    if not index.numel():
        return
    # One wait for the device gives both ends.
    counted = index if bound.ignored is None else index.masked_fill(index == bound.ignored, 0)
    for end in torch.stack(counted.aminmax()).tolist():
        if not bound.start <= end < bound.stop:
            raise IndexError(f"index {end} is out of bounds for an axis of size {bound.stop}")


def is_on_gpu(x: torch.Tensor) -> bool:
    return x.is_cuda


def require(op: object, args: Sequence[object]) -> None:
    """Raises what a CPU would, if the operands lie on a GPU."""
    if not args or not isinstance(first := args[0], torch.Tensor) or not is_on_gpu(first):
        return
    for bound in bounds_of(op, args):
        _require_inside(cast(torch.Tensor, bound.index_in(args)), bound)
    if _name_of(op) == "masked_scatter":
        x, mask, source = cast(Sequence[torch.Tensor], args)
        if int(torch.broadcast_tensors(x, mask)[1].sum()) > source.numel():
            raise RuntimeError("The mask selects more elements than there are values")


def may_index(kernel: object) -> bool:
    """Whether a function may run an operator that takes indices. Any operator of ours may."""
    module = getattr(kernel, "__module__", None) or ""
    return module.startswith("zoospore._eager") or getattr(kernel, "__name__", "index").startswith(_INDEXING)


class Checked(DispatchMode):
    """Checks the indices of each operator in its block."""

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        require(func, args)
        return func(*args, **kwargs or {})
