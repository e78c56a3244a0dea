"""The types of an operator's results.

For a library operator we run the real kernel once on zeros and remember the answer. That gives the exact
strides and the errors of eager mode, whereas torch's shape-only kernels import Dynamo and SymPy, which
takes longer than compiling a whole model.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from zoospore._core.library import COLLECTIVES
from zoospore._core.staging import GraphBreak
from zoospore._core.torch_private import schema_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import (
    ABSENT,
    Op,
    Operator,
    TensorType,
    Value,
    dense_strides,
    number_type,
    substitute,
    values_in,
)
from zoospore._graph.ir.raising import DIVIDING

_REMEMBERED = 50_000
_INDEX_ARGUMENTS = frozenset(
    ["index", "indices", "mask", "condition", "target", "repeats", "offsets", "sorter"]
)
_known: dict[Any, Any] = {}


def signature(argument: Any, of_value: Any) -> Any:
    """A hashable form of an argument, in which 1, 1.0 and True, or 0.0 and -0.0, differ."""
    if isinstance(argument, Value):
        return of_value(argument)
    if isinstance(argument, list | tuple):
        return tuple([signature(item, of_value) for item in argument])
    if isinstance(argument, dict):
        return tuple([(key, signature(item, of_value)) for key, item in argument.items()])
    return repr(argument) if isinstance(argument, float | bool | complex) else argument


def evaluate(op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
    run: Any = op.run if isinstance(op, Operator) else op
    return run(*args, **kwargs)


def _zeros(kind: TensorType, device: str | None = None) -> torch.Tensor:
    flat = torch.zeros(kind.span // kind.dtype.itemsize, dtype=kind.dtype, device=device or kind.device)
    return flat.as_strided(kind.shape, kind.strides)


def _types_of(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return [_types_of(item) for item in result]
    return TensorType.of(result) if isinstance(result, torch.Tensor) else ABSENT


def _probe(op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
    divides = not isinstance(op, Operator) and op.overloadpacket.__name__ in DIVIDING

    def stand_in(value: Value) -> torch.Tensor:
        if value.constant is not None:
            return value.constant
        return _zeros(value.type).fill_(1) if divides else _zeros(value.type)

    try:
        return _types_of(evaluate(op, *substitute((args, kwargs), stand_in)))
    except NotImplementedError:
        raise
    except (RuntimeError, IndexError) as error:
        if _indexes_by_floats(op, args):
            raise
        # Zeros do not suit every operator: a mask must match its values, a matrix have an inverse.
        try:
            shapes = _types_of(evaluate(op, *substitute((args, kwargs), lambda v: _zeros(v.type, "meta"))))
        except Exception:
            raise error from None
    return _placed_beside(args, shapes)


def _indexes_by_floats(op: Op, args: Sequence[object]) -> bool:
    """Several shape-only kernels overlook this."""
    names = [] if isinstance(op, Operator) else [argument.name for argument in schema_of(op).arguments]
    indices = [given for name, given in zip(names, args, strict=False) if name in _INDEX_ARGUMENTS]
    return any(value.type.dtype.is_floating_point for value in values_in(indices))


def _placed_beside(args: Any, shapes: Any) -> Any:
    device = next(values_in(args)).type.device
    if isinstance(shapes, list):
        return [kind and kind._replace(device=device) for kind in shapes]
    return shapes._replace(device=device)


def _probe_pointwise(op: Op, args: Any, kwargs: dict[str, Any], operands: list[Value]) -> Any:
    """Two elements an axis are enough to learn the dtype and the order of the axes."""
    symbols = {value.type.symbol for value in operands} - {None}
    if symbols and len({value.type.shape for value in operands if value.type.shape}) > 1:
        raise GraphBreak("the rounds of a loop are combined with a tensor of another shape")
    try:
        shape = next(v.type.shape for v in operands if v.type.symbol) if symbols else _broadcast(operands)
    except ValueError as error:
        raise RuntimeError(str(error)) from None

    def shrunk(value: Value) -> Value:
        kind = value.type
        sizes = tuple(min(size, 2) if isinstance(size, int) else 2 for size in kind.shape)
        steps = zip(dense_strides(sizes, kind.order), kind.strides, strict=True)
        return Value(kind._replace(shape=sizes, strides=tuple(new if old else 0 for new, old in steps)))

    small = _probe(op, *substitute((args, kwargs), shrunk))
    if not isinstance(small, TensorType):
        return _probe(op, args, kwargs)
    return small._replace(shape=shape, strides=dense_strides(shape, None if symbols else _layout(small)))


def _layout(kind: TensorType) -> list[int] | None:
    """The order of the axes; None for row-major, whatever the strides of the axes of size one say."""
    return None if kind.laid_out_as(dense_strides(kind.shape)) else kind.order


def _broadcast(operands: list[Value]) -> tuple[int, ...]:
    shapes = {value.type.shape for value in operands}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def _of_primitive(op: Op, operands: list[Value], kwargs: dict[str, Any]) -> TensorType:
    last: TensorType = operands[-1].type
    if isinstance(op, ops.Reduction):
        shape = tuple(1 if axis in kwargs["axes"] else size for axis, size in enumerate(last.shape))
        return last._replace(
            shape=shape, strides=dense_strides(shape, None if last.is_broadcast else _layout(last))
        )
    if op is ops.PLACE:
        return last._replace(strides=kwargs["strides"])
    shape = _broadcast(operands)
    models = (value.type for value in operands if value.type.shape == shape and not value.type.is_broadcast)
    order = kwargs["order"] if op is ops.COPY else next(map(_layout, models), None)
    dtype = torch.bool if isinstance(op, ops.Pointwise) and op.gives_bool else kwargs.get("dtype", last.dtype)
    return last._replace(shape=shape, dtype=dtype, strides=dense_strides(shape, order))


def view_of(op: Any, kind: TensorType, args: Any, kwargs: dict[str, Any]) -> list[tuple[TensorType, int]]:
    """The type of each view that an ATen view operator gives, with its offset in elements."""
    views = op(
        torch.empty_strided(kind.shape, kind.strides, dtype=kind.dtype, device="meta"), *args, **kwargs
    )
    return [
        (TensorType(tuple(view.shape), view.dtype, view.stride(), kind.device), int(view.storage_offset()))
        for view in (views if isinstance(views, list | tuple) else [views])
    ]


def can_view(kind: TensorType, shape: Any) -> bool:
    try:
        view_of(ops.aten.view.default, kind, [shape], {})
    except RuntimeError:
        return False
    return True


def _infer(op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
    operands = [*values_in(args), *values_in(kwargs.values())]
    if isinstance(op, ops.Pointwise | ops.Reduction):
        return _of_primitive(op, operands, kwargs)
    if isinstance(op, ops.Generated):
        args, kwargs = substitute((args, kwargs), lambda value: value.type)
        return op.types(*args, **kwargs)
    if op in (ops.STOP_GRADIENT, ops.ONLY_IF, ops.BARRIER):
        return operands[0].type
    if op is ops.TO_TENSOR:
        return TensorType((), operands[0].type.dtype, (), kwargs["device"])
    if op is ops.TO_NUMBER:
        dtype = operands[0].type.dtype
        return number_type(bool if dtype is torch.bool else float if dtype.is_floating_point else int)
    if op is ops.VALIDATE or (isinstance(op, Operator) and op.effects.is_observable):
        return []
    if operands and torch.Tag.pointwise in getattr(op, "tags", ()):
        return _probe_pointwise(op, args, kwargs, operands)
    if any(value.type.symbol for value in operands):
        raise GraphBreak(f"{op} is applied to the rounds of a loop, whose number varies")
    if op in ops.VIEWS:
        return view_of(op, args[0].type, args[1:], kwargs)[0][0]
    return _probe(op, args, kwargs)


def _selects_by_constant(value: Value) -> bool:
    return value.constant is not None and value.type.dtype is torch.bool


def result_types(op: Op, args: Any, kwargs: dict[str, Any]) -> Any:
    """One type, or a list of them in which ABSENT stands for a result that is left out."""
    if op in COLLECTIVES:
        # It must not talk to anyone now. Nor is its answer kept: a group's name may get other members.
        described = evaluate(op, *substitute((args, kwargs), lambda value: _zeros(value.type, "meta")))
        return _placed_beside(args, _types_of(described))
    if op is ops.HOST:
        return list(kwargs["types"])
    key = op, signature(args, lambda value: value.type), signature(kwargs, lambda value: value.type)
    if op is ops.PRINT or (
        op is ops.aten.index.Tensor and any(map(_selects_by_constant, values_in(args[1])))
    ):
        return _infer(op, args, kwargs)
    if key not in _known:
        if len(_known) >= _REMEMBERED:
            _known.clear()
        _known[key] = _infer(op, args, kwargs)
    return _known[key]
