"""The types of an operator's results, found without any tensor of the operands' size.

An operator's record has a rule. Without one, torch's meta kernel answers, unless the operands are so small
that a run on zeros is quicker: the first meta kernel imports Dynamo and SymPy, which takes seconds.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch

from zoospore._core import bounds
from zoospore._core.shapes import broadcast_shapes
from zoospore._core.torch_private import schema_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import (
    ABSENT,
    Effect,
    Op,
    Operator,
    TensorType,
    Value,
    dense_strides,
    substitute,
    values_in,
)
from zoospore._graph.ir.measurement import of_any_sizes
from zoospore._graph.ir.records import Declined, Types, never, record_of
from zoospore._graph.ir.views import view_of
from zoospore._graph.sizes.assumptions import hinted, is_symbolic, memo, pinned

Arguments = Sequence[object]
Keywords = Mapping[str, object]

_REMEMBERED = 50_000
#: Up to this many bytes of operands, a run costs less time and memory than the meta kernels' imports.
_MOST_BYTES_RUN = 2**26
#: The library's kernels differ in which of the other dtypes they take, so no rule speaks for them.
_RULED_DTYPES = frozenset(
    [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
) | frozenset([*ops.HALVES, torch.float32, torch.float64])
_INDEX_ARGUMENTS = frozenset(
    ["index", "indices", "mask", "condition", "target", "repeats", "offsets", "sorter"]
)
_known: dict[Hashable, Types] = {}


def signature(argument: object, of_value: Callable[[Value], Hashable]) -> Hashable:
    """A hashable form of an argument, in which 1, 1.0 and True, or 0.0 and -0.0, differ."""
    if isinstance(argument, Value):
        return of_value(argument)
    if isinstance(argument, list | tuple):
        return tuple([signature(item, of_value) for item in argument])
    if isinstance(argument, dict):
        return tuple([(key, signature(item, of_value)) for key, item in argument.items()])
    return repr(argument) if isinstance(argument, float | bool | complex) else argument


def evaluate(op: Op, args: Arguments, kwargs: Keywords) -> Any:
    run = op.run if isinstance(op, Operator) else op
    assert run is not None, "an operator with regions is run by its interpreter"
    return run(*args, **kwargs)


def _filled(kind: TensorType, number: int = 0, device: str | None = None) -> torch.Tensor:
    kind = pinned(kind)
    size = kind.span // kind.dtype.itemsize
    flat = torch.full([size], number, dtype=kind.dtype, device=device or kind.device)
    return flat.as_strided(kind.shape, kind.strides)


def _type_of(result: object) -> TensorType:
    return TensorType.of(result) if isinstance(result, torch.Tensor) else ABSENT


def _run(op: Op, args: Arguments, kwargs: Keywords, stand_in: Callable[[Value], torch.Tensor]) -> Types:
    results = evaluate(op, *substitute(pinned((args, kwargs)), stand_in))
    return [*map(_type_of, results)] if isinstance(results, list | tuple) else _type_of(results)


def _on_device(types: Types, device: str) -> Types:
    if isinstance(types, list):
        return [kind and kind._replace(device=device) for kind in types]
    return types._replace(device=device)


def _may_assert(op: Op, operands: Sequence[Value]) -> bool:
    """Whether a GPU may answer zeros, such as pivots that count from one, by asserting."""
    takes_integers = any(value.type.dtype in bounds.INDEX_DTYPES for value in operands)
    return takes_integers or record_of(op).may_raise is not never


def _on_cpu(value: Value) -> torch.Tensor:
    return _filled(value.type, device="cpu") if value.constant is None else value.constant.cpu()


def types_on_zeros(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    """What the library's kernel gives; the CPU's, if a GPU's may assert. The verifier holds rules to it."""
    operands = [*values_in([*args, *kwargs.values()])]
    device = next((value.type.device for value in operands if value.type.device.startswith("cuda")), None)
    if device is not None and kwargs.get("device") is None and _may_assert(op, operands):
        try:
            return _on_device(_run(op, args, kwargs, _on_cpu), device)
        except NotImplementedError as error:
            # Such as cuDNN's gradients, whose integers are seeds.
            if "'CPU' backend" not in str(error):
                raise
    return _run(op, args, kwargs, lambda v: _filled(v.type) if v.constant is None else v.constant)


def _types_on_meta(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    types = _run(op, args, kwargs, lambda value: _filled(value.type, device="meta"))
    return _on_device(types, next(values_in(args)).type.device)


def _probe(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    try:
        return types_on_zeros(op, args, kwargs)
    except NotImplementedError:
        raise
    except (RuntimeError, IndexError):
        # Zeros do not suit every operator: a mask must match its values, a matrix have an inverse.
        if not _indexes_by_floats(op, args):
            with suppress(Exception):
                return _types_on_meta(op, args, kwargs)
        raise


def _indexes_by_floats(op: Op, args: Arguments) -> bool:
    """Several meta kernels overlook this."""
    names = [] if isinstance(op, Operator) else [argument.name for argument in schema_of(op).arguments]
    indices = [given for name, given in zip(names, args, strict=False) if name in _INDEX_ARGUMENTS]
    return any(value.type.dtype.is_floating_point for value in values_in(indices))


def _of_elementwise(op: Op, args: Arguments, kwargs: Keywords, operands: list[Value]) -> Types:
    """Two elements an axis are enough to learn the dtype and the order of the axes. Ones can divide."""
    try:
        shape = _broadcast(operands)
    except ValueError as error:
        raise RuntimeError(str(error)) from None

    def shrunk(value: Value) -> torch.Tensor:
        kind = hinted(value.type)
        sizes = tuple(min(size, 2) for size in kind.shape)
        steps = zip(dense_strides(sizes, kind.order), kind.strides, strict=True)
        return _filled(kind._replace(shape=sizes, strides=tuple(new if old else 0 for new, old in steps)), 1)

    def enlarged(small: TensorType) -> TensorType:
        return small._replace(shape=shape, strides=dense_strides(shape, _layout(small)))

    small = _run(op, hinted(args), hinted(kwargs), shrunk)
    return [*map(enlarged, small)] if isinstance(small, list) else enlarged(small)


def _layout(kind: TensorType) -> list[int] | None:
    """The order of the axes; None for row-major, whatever the strides of the axes of size one say."""
    return None if kind.laid_out_as(dense_strides(kind.shape)) else kind.order


def _broadcast(operands: list[Value]) -> tuple[int, ...]:
    return broadcast_shapes(*(value.type.shape for value in operands))


def _of_primitive(op: Op, operands: list[Value], kwargs: Mapping[str, Any]) -> TensorType:
    last = operands[-1].type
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


def _by_rule(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    if (rule := record_of(op).types) is None:
        raise Declined
    types, keywords = substitute((args, kwargs), lambda value: value.type)
    return rule(*types, **keywords)


def _of_library_call(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    kinds = [value.type for value in values_in([*args, *kwargs.values()])]
    if len({kind.device for kind in kinds}) < 2 and all(kind.dtype in _RULED_DTYPES for kind in kinds):
        with suppress(Declined):
            return _by_rule(op, args, kwargs)
    if is_symbolic((kinds, args, kwargs)) and not selects_by_mask(op, args):
        return of_any_sizes(_of_library_call, op, (args, kwargs), _key(op, args, kwargs))
    is_large = record_of(op).types is None and sum(kind.span for kind in kinds) > _MOST_BYTES_RUN
    if is_large and not _indexes_by_floats(op, args):
        with suppress(Exception):
            types = _types_on_meta(op, args, kwargs)
            # What ATen's kernels save for their gradients depends on the device, which meta does not know.
            if not (isinstance(types, list) and str(op).startswith("aten.")):
                return types
    return _probe(op, args, kwargs)


def _key(op: Op, args: Arguments, kwargs: Keywords) -> Hashable:
    return op, signature(args, lambda value: value.type), signature(kwargs, lambda value: value.type)


def _infer(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    operands, record = [*values_in(args), *values_in(kwargs.values())], record_of(op)
    if isinstance(op, Operator):
        if record.types is not None:
            return _by_rule(op, args, kwargs)
        if isinstance(op, ops.Pointwise | ops.Reduction):
            return _of_primitive(op, operands, kwargs)
        if op.effects.is_observable:
            return []
    if operands and record.is_elementwise:
        return _of_elementwise(op, args, kwargs, operands)
    if op in ops.VIEWS:
        return view_of(op, operands[0].type, args[1:], kwargs)[0][0]
    return _of_library_call(op, args, kwargs)


def selects_by_mask(op: Op, args: Arguments) -> bool:
    """The shape of such a result depends on the mask's values, so only a constant mask gets here."""
    return op is ops.aten.index.Tensor and any(v.type.dtype is torch.bool for v in values_in(args[1:]))


def result_types(op: Op, args: Arguments, kwargs: Keywords) -> Types:
    """One type, or a list of them in which ABSENT stands for a result that is left out."""
    if record_of(op).effects is Effect.COLLECTIVE:
        if isinstance(op, Operator):
            return _by_rule(op, args, kwargs)
        # It must not talk to anyone now. Nor is its answer kept: a group's name may get other members.
        return _types_on_meta(op, args, kwargs)
    if op is ops.HOST or op is ops.PRINT or selects_by_mask(op, args):
        return _infer(op, args, kwargs)
    key, known = _key(op, args, kwargs), memo(_known)
    if (types := known.get(key)) is None:
        if len(known) >= _REMEMBERED:
            known.clear()
        types = known[key] = _infer(op, args, kwargs)
    return types
