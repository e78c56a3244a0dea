"""Result types for symbolic sizes, where no type rule speaks: the kernel is asked about numbers.

Its answer for the hints gives the dtypes and layouts, or the error. Sizes come from the record's rules;
failing that, the kernel is asked again for each new call's sizes, which is far cheaper than a new trace.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import cast

from zoospore._graph.ir.graph import Op, TensorType, Value, dense_strides, substitute
from zoospore._graph.ir.records import Declined, Types, record_of
from zoospore._graph.sizes.assumptions import hinted, map_symbolic, pinned
from zoospore._graph.sizes.expressions import Size, computed, hint
from zoospore._graph.sizes.unknowns import is_unknown

#: Gives the types for arguments whose sizes are numbers.
Inference = Callable[[Op, Sequence[object], Mapping[str, object]], Types]
#: The positional arguments of an operator, and its keywords.
Call = tuple[Sequence[object], Mapping[str, object]]
Shape = Sequence[int]
#: So many kinds of call are remembered, and for each the answers for so many sizes.
_MOST_CALLS, _MOST_ANSWERS = 4096, 256
#: Sizes are told apart by their functions, so a pass that asks again has to get the trace's own.
_measures: dict[Hashable, Callable[..., tuple[int, ...]]] = {}


def _listed(types: Types) -> list[TensorType]:
    return types if isinstance(types, list) else [types]


def _replaced(arguments: Call, replace: Callable[[float], float]) -> Call:
    """With each symbolic number replaced, also in the types of Values."""
    typed: Call = substitute(arguments, lambda v: Value(map_symbolic(replace, v.type), constant=v.constant))
    return map_symbolic(replace, typed)


def _measure(
    infer: Inference, op: Op, arguments: Call, numbers: Sequence[float], ranks: list[int]
) -> Callable[..., tuple[int, ...]]:
    """From values of `numbers` to a one, and then all the results' sizes."""

    @lru_cache(_MOST_ANSWERS)
    def result_sizes(*values: float) -> tuple[int, ...]:
        given = dict(zip(map(id, numbers), values, strict=True))
        try:
            kinds = _listed(infer(op, *_replaced(arguments, lambda n: given.get(id(n), n))))
        except RuntimeError as error:
            raise ValueError(str(error)) from None
        if [len(kind.shape) for kind in kinds] != ranks:
            raise ValueError("the results have other ranks")
        return 1, *(size for kind in kinds for size in kind.shape)

    return result_sizes


def _likely_sizes(axis: int, rank: int, shapes: Sequence[Shape], numbers: Sequence[float]) -> Iterator[float]:
    """What the size of a result's axis may well be, the likeliest first."""
    yield from (shape[axis] for shape in shapes if len(shape) == rank)
    yield from (size for size in numbers if isinstance(size, Size))
    yield from (size for shape in shapes for size in shape)


def _measured(
    infer: Inference, op: Op, arguments: Call, key: Hashable, kinds: list[TensorType]
) -> list[Shape]:
    shapes, found = list[Shape](), dict[int, float]()
    substitute(arguments, lambda value: shapes.append(value.type.shape))

    def note(number: float) -> float:
        # A float may be new in each call, and sizes nothing but a range.
        is_counted = isinstance(number, Size) or not shapes
        return found.setdefault(id(number), number) if is_counted else hint(number)

    arguments, ranks = _replaced(arguments, note), [len(kind.shape) for kind in kinds]
    if len(_measures) >= _MOST_CALLS:
        _measures.clear()
    numbers = [*found.values()]
    measure = _measures.setdefault((key, *ranks), _measure(infer, op, arguments, numbers, ranks))
    sizes = iter(computed(measure, 1 + sum(ranks), *numbers))
    # This guard fails for sizes that the kernel refuses. Unknown ones are tried once they are found.
    if not (is_guess := is_unknown(suits := next(sizes))):
        pinned(suits)

    def plainest(size: int, axis: int, rank: int) -> int:
        """An operand's size fuses with its like. The comparison is guarded, so a wrong guess is safe."""
        likely = (*(n for n in (0, 1) if n == hint(size)), *_likely_sizes(axis, rank, shapes, numbers))
        fitting = (other for other in likely if hint(other) == hint(size) and (is_guess or other == size))
        return cast(int, next(fitting, size))

    return [[plainest(next(sizes), axis, rank) for axis in range(rank)] for rank in ranks]


def _ordinary(value: Value) -> TensorType:
    """A type rule may decline a layout or a dtype, on which no shape depends."""
    kind = value.type.contiguous()
    return kind._replace(dtype=kind.dtype.to_real())


def _by_rule(op: Op, arguments: Call) -> Sequence[Shape] | None:
    record, (args, kwargs) = record_of(op), substitute(arguments, _ordinary)
    with suppress(Declined):
        if record.shapes is not None:
            return record.shapes(*args, **kwargs)
        if record.types is not None:
            return [kind.shape for kind in _listed(record.types(*args, **kwargs))]
    return None


def _with_shape(kind: TensorType, shape: Shape) -> TensorType:
    strides = dense_strides(shape, None if kind.is_row_major else kind.order)
    return kind._replace(shape=tuple(shape), strides=strides) if kind else kind


def of_any_sizes(infer: Inference, op: Op, arguments: Call, key: Hashable) -> Types:
    """`arguments` are the positional ones and the keywords. `key` is equal for calls that are alike."""
    sample = infer(op, *_replaced(arguments, hint))
    kinds = _listed(sample)
    if not all(kind.is_dense for kind in kinds):
        return infer(op, *_replaced(arguments, pinned))
    shapes = _by_rule(op, arguments)
    # A kernel may give a gradient that nobody asked for, and of which a rule says nothing.
    if shapes is None or any(k and k.shape != hinted((*s,)) for k, s in zip(kinds, shapes, strict=True)):
        shapes = _measured(infer, op, arguments, key, kinds)
    made = [_with_shape(kind, shape) for kind, shape in zip(kinds, shapes, strict=True)]
    return made if isinstance(sample, list) else made[0]
