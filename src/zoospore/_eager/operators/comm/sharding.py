"""Annotations that say how a value is split among the ranks. The compiler acts on them; no value changes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch
from torch.utils.weak import WeakIdKeyDictionary

from zoospore._core import checks, context, staging
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._distributed import groups, layouts, settings
from zoospore._distributed.annotations import ANNOTATE
from zoospore._distributed.layouts import Layout, Spec

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")
#: Of a strategy: how one tensor is split.
Entry = tuple[int, ...] | Layout | None


def is_wanted() -> bool:
    """Whether graphs are split. Otherwise every rank computes everything, as eager code needs it to."""
    several = groups.place().size > 1 and settings.is_automatic()
    is_compiled = context.graph_mode() or settings.needs_graphs() or settings.is_scoped()
    return several and is_compiled and staging.state.falling_back is None


def is_active() -> bool:
    return staging.in_graph_mode() and is_wanted()


def _annotated(value: _T, spec: Spec | None) -> _T | Tensor:
    if spec is None or not isinstance(value, Holder):
        return value
    layouts.check_fit(value._data.shape, spec)
    splits = [number for dim, axes in enumerate(spec) for axis in axes for number in (dim, *axis)]
    return wrap(ANNOTATE(value._data, splits))


def reshard(tensor: Tensor, layout: Layout) -> Tensor:
    """Says how a Tensor is to be split among the ranks of a job. Its value does not change.

    It acts in a graph, on several ranks, in an automatic parallel mode. The compiler then carries the split
    to the operators and Parameters around it, and adds the exchanges. Anywhere else it does nothing, so the
    same model also runs in one process.

    Args:
        tensor: the Tensor, with its whole shape.
        layout: an `ms.Layout` that has been called with a name for each axis of `tensor`. Its matrix must
            have as many ranks as the job or the pipeline stage.

    Returns:
        A Tensor of the same whole shape and values.

    Examples:
        >>> ranks = ms.Layout((2, 4), ("dp", "mp"))
        >>> hidden = ops.reshard(ops.ones((8, 16)), ranks("dp", "mp"))  # On 8 ranks, each holds (4, 4).
        >>> hidden.shape
        (8, 16)
    """
    unwrap("reshard", tensor, "tensor")
    if not isinstance(layout, Layout):
        raise TypeError(f"For 'reshard', 'layout' must be a Layout, but got {type(layout).__name__}.")
    result: Tensor = _annotated(tensor, layout.spec(settings.stage_size())) if is_active() else tensor
    return result


def _for_each_tensor(entry: object) -> tuple[object, ...]:
    """The Layouts of a list of tensors may have a tuple of their own."""
    if isinstance(entry, tuple) and entry and all(isinstance(each, Layout) for each in entry):
        return entry
    return (entry,)


def checked(argument: str, strategy: object) -> tuple[Entry, ...]:
    if not isinstance(strategy, tuple | None):
        raise TypeError(f"For 'shard', '{argument}' must be a tuple, but got {strategy!r}.")
    entries = tuple(each for entry in strategy or () for each in _for_each_tensor(entry))
    for entry in entries:
        if not isinstance(entry, tuple | Layout | None):
            raise TypeError(f"For 'shard', '{argument}' must hold tuples or Layouts, but got {entry!r}.")
        if isinstance(entry, tuple):
            checks.integers("shard", argument, entry, 1)
    return cast(tuple[Entry, ...], entries)


def _product_labels(operator: object, strategy: Sequence[Any]) -> list[list[int]] | None:
    """The device matrix of a product has the batch, then the rows, the terms and the columns."""
    name = getattr(operator, "name", None)
    if name not in ("MatMul", "BatchMatMul", "Dense") or not all(isinstance(e, tuple) for e in strategy):
        return None
    rows, terms, columns = 0, 1, 2
    left = [terms, rows] if getattr(operator, "transpose_a", False) else [rows, terms]
    right = [columns, terms] if getattr(operator, "transpose_b", name == "Dense") else [terms, columns]
    pairs = zip(strategy, (left, right, [columns]), strict=False)
    return [[*range(len(last) - len(blocks), 0), *last] for blocks, last in pairs]


#: The results of Primitives that sum over a split axis, each with the number of blocks of that axis.
_sums = WeakIdKeyDictionary()


@staging.opaque
def _note_sum(payload: torch.Tensor, blocks: int) -> None:
    _sums[payload] = blocks


def share_of_gradient(result: torch.Tensor) -> float:
    """What a `bprop` gets of the gradient of its result.

    In MindSpore, the ranks that have summed a result among them each get a share of its gradient, and a
    `bprop` replaces the exchange that would add the shares. Programs multiply by their number to make up.
    """
    return 1 / int(_sums.get(result, 1)) if _sums else 1


class Strategy:
    """How the inputs and outputs of a call are split."""

    def __init__(self, inputs: object, outputs: object, operator: object = None) -> None:
        self.inputs, self.outputs = checked("in_strategy", inputs), checked("out_strategy", outputs)
        self._labels, self._name = _product_labels(operator, self.inputs), getattr(operator, "name", None)

    def before(self, cell: object, args: tuple[object, ...]) -> tuple[object, ...]:
        if not is_active():
            return args
        # A list of tensors has one entry of the strategy for each.
        specs = iter(layouts.specs_of(self.inputs, settings.stage_size(), self._labels))

        def annotate(arg: Any) -> object:
            if isinstance(arg, list | tuple) and arg and isinstance(arg[0], Holder):
                return tuple(map(annotate, arg))
            spec = next(specs, None) if isinstance(arg, Holder) else None
            # Some Primitives, such as OneHot, describe their result in the place of an operand.
            is_other = self._name is not None and spec is not None and len(spec) != arg._data.ndim
            return _annotated(arg, None if is_other else spec)

        return tuple(map(annotate, args))

    def _summed_blocks(self, args: tuple[object, ...]) -> int:
        """Into how many blocks the strategy cuts what a Primitive sums over."""
        if not (self.inputs and isinstance(blocks := self.inputs[0], tuple) and blocks):
            return 1
        if self._labels:
            return math.prod(
                count for count, label in zip(blocks, self._labels[0], strict=False) if label == 1
            )
        axes = args[1] if len(args) > 1 else ()
        if self._name not in ("ReduceSum", "ReduceMean") or not isinstance(axes, int | tuple | list):
            return 1
        return math.prod(
            blocks[axis] for axis in ([axes] if isinstance(axes, int) else axes or range(len(blocks)))
        )

    def after(self, cell: object, args: tuple[object, ...], output: object) -> object:
        if not is_active():
            return output
        if isinstance(output, Holder) and (blocks := self._summed_blocks(args)) > 1 and not self.outputs:
            _note_sum(output._data, blocks)
        if not self.outputs:
            return output
        specs = iter(layouts.specs_of(self.outputs, settings.stage_size()))
        if type(output) is tuple or type(output) is list:
            return type(output)(_annotated(each, next(specs, None)) for each in output)
        return _annotated(output, next(specs))

    def around(self, function: Callable[..., object]) -> Callable[..., object]:
        def sharded(*args: object, **kwargs: object) -> object:
            return self.after(None, args, staging.callee(function)(*self.before(None, args), **kwargs))

        return sharded
