"""Higher-order helpers: dispatch by type, maps over sequences, and loops. They are ordinary Python."""

from collections.abc import Callable, Sequence
from typing import Any

from zoospore._core import nested, staging
from zoospore._core.dtypes import Type
from zoospore._core.shapes import are_equal
from zoospore._eager.autodiff.keyed import KeyedParameter, MapGradient
from zoospore._eager.operators.shape import arrangement, creation, shapes
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor, RowTensor
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive

Function = Callable[..., Any]

_TYPES: dict[str, Any] = {
    "Tensor": Tensor,
    "COOTensor": COOTensor,
    "CSRTensor": CSRTensor,
    "RowTensor": RowTensor,
    "Number": (int, float, complex),
    "Int": int,
    "Float": float,
    "Bool": bool,
    "String": str,
    "Tuple": tuple,
    "List": list,
    "Dictionary": dict,
    "NoneType": type(None),
    "None": type(None),
    "Slice": slice,
    "Ellipsis": type(...),
    "TypeType": Type,
    "Function": Callable,
    "Cell": Callable,
    "MapTensor": (KeyedParameter, MapGradient),
}
# A Python number has no width, so it matches every sized name of its kind.
_TYPES |= {f"{kind}{bits}": int for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)}
_TYPES |= dict.fromkeys(("BFloat16", "Float16", "Float32", "Float64"), float)


class MultitypeFuncGraph:
    """A function with one body for each registered list of argument types.

    A call runs the first body that was registered for its arguments' types. If none fits, it runs that of
    `register_default`, or raises ValueError. Programs apply one to each gradient with `HyperMap`.

    Args:
        name: what errors call it.
        read_value: accepted, and not used.

    Inputs:
        *args: the arguments of a body, by position.

    Outputs:
        What that body returns.

    Examples:
        >>> size = ops.MultitypeFuncGraph("size")
        >>> @size.register("Tensor")
        ... def of_tensor(x):
        ...     return x.size
        >>> @size.register("Number")
        ... def of_number(x):
        ...     return 1
        >>> size(ops.ones((2, 3))), size(2.5)
        (6, 1)
    """

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name, self.read_value = name, read_value
        self._entries: tuple[tuple[tuple[Any, ...], Function], ...] = ()
        self._default: Function | None = None

    def register(self, *type_names: str | Type) -> Callable[[Function], Function]:
        """A decorator for the body that takes arguments of these types, such as "Tensor" or "Number"."""
        names = [str(name).partition("[")[0] for name in type_names]
        if unknown := [name for name in names if name not in _TYPES]:
            raise TypeError(f"For 'register', {unknown} are not among {list(_TYPES)}.")

        def add(body: Function) -> Function:
            self._entries += ((tuple(_TYPES[name] for name in names), body),)
            return body

        return add

    def register_default(self) -> Callable[[Function], Function]:
        """A decorator for the body that takes whatever no other does."""

        def add(body: Function) -> Function:
            self._default = body
            return body

        return add

    def __call__(self, *args: Any) -> Any:
        for kinds, body in self._entries:
            if len(kinds) == len(args) and all(map(isinstance, args, kinds)):
                return body(*args)
        if self._default is None:
            given = [type(argument).__name__ for argument in args]
            raise ValueError(f"'{self.name}' has no body for arguments of types {given}.")
        return self._default(*args)


class Map:
    """Applies a function to the items of sequences of one length. Without `ops`, it is the first argument."""

    def __init__(self, ops: Function | None = None, reverse: bool = False) -> None:
        self.ops, self.reverse = ops, reverse

    def __call__(self, *args: Any) -> Any:
        return self._map(*args) if self.ops is None else self._map(self.ops, *args)

    def _each(self, function: Function, *items: Any) -> Any:
        return function(*items)

    def _map(self, function: Function, *sequences: Any) -> Any:
        if not all(isinstance(sequence, tuple | list) for sequence in sequences):
            raise TypeError(f"For '{type(self).__name__}', every input must be a tuple or a list.")
        if len({len(sequence) for sequence in sequences}) != 1:
            raise ValueError(f"For '{type(self).__name__}', the sequences must have one length.")
        direction = -1 if self.reverse else 1
        rows = list(zip(*sequences, strict=True))[::direction]
        results = [self._each(function, *row) for row in rows][::direction]
        return results if isinstance(sequences[0], list) else tuple(results)


class HyperMap(Map):
    """Applies a function to the matching items of nested tuples, lists and dicts.

    Args:
        ops: the function. Without it, the function is the first argument of each call.
        reverse: whether to visit each sequence from its end. The results keep their order.

    Inputs:
        *args: one collection for each parameter of the function, all nested alike.

    Outputs:
        The function's results, nested as the first collection is.

    Examples:
        >>> def scaled(factor, gradient):
        ...     return factor * gradient
        >>> print(*ops.HyperMap()(ops.partial(scaled, 0.5), (Tensor([2.0]), Tensor([4.0, 6.0]))))
        [1.] [2. 3.]
        >>> ops.HyperMap(scaled)((2, [3, 4]), (10, [100, 1000]))
        (20, [300, 4000])
    """

    def _each(self, function: Function, *items: Any) -> Any:
        return self._map(function, *items)

    def _map(self, function: Function, *sequences: Any) -> Any:
        if all(isinstance(item, dict) for item in sequences):
            return {key: self._map(function, *[item[key] for item in sequences]) for key in sequences[0]}
        if any(isinstance(item, tuple | list) for item in sequences):
            return super()._map(function, *sequences)
        return function(*sequences)


class WhileLoop(Primitive):
    """`while cond_func(value): value = loop_func(value)`."""

    def __call__(self, cond_func: Function, loop_func: Function, init_val: Any) -> Any:
        value = init_val
        while cond_func(value):
            value = loop_func(value)
        return value


@staging.opaque
def _rolled_range(start: Any, stop: Any) -> Any:
    tracer = staging.state.tracer
    return range(start, stop) if tracer is None else tracer.rolled_range(start, stop)


class ForiLoop(Primitive):
    """`for i in range(lower, upper): value = loop_func(i, value)`; one region unless `unroll`."""

    def __call__(
        self, lower: Any, upper: Any, loop_func: Function, init_val: Any, unroll: bool = True
    ) -> Any:
        value = init_val
        for index in range(lower, upper) if unroll else _rolled_range(lower, upper):
            value = loop_func(index, value)
        return value


@staging.opaque
def _rolled_scan(step: Function, carry: Any, xs: Sequence[Any]) -> tuple[Any, list[Any]] | None:
    """None unless a graph is being traced and the items can be stacked."""
    tracer, flat = staging.state.tracer, [nested.flatten(x) for x in xs]
    if (
        tracer is None
        or not flat
        or not all(isinstance(leaf, Tensor | None) for row, _ in flat for leaf in row)
    ):
        return None
    if not are_equal([(shape, *(x is None or (x.shape, x.dtype) for x in row)) for row, shape in flat]):
        return None
    columns = list(zip(*(row for row, _ in flat), strict=True))
    stacks = [arrangement.stack(column) for column in columns if column[0] is not None]

    @staging.opaque
    def on_entries(carry: Any, entries: Sequence[Tensor]) -> Any:
        remaining = iter(entries)
        x = nested.unflatten(
            flat[0][1], [None if column[0] is None else next(remaining) for column in columns]
        )
        return staging.callee(step)(carry, x)

    carry, ys = tracer.scan(on_entries, carry, stacks or [creation.zeros(len(xs))])
    stacked, structure = nested.flatten(ys)
    rows = [[None] * len(xs) if y is None else shapes.unstack(y) for y in stacked]
    return carry, [nested.unflatten(structure, [row[at] for row in rows]) for at in range(len(xs))]


class Scan(Primitive):
    """`carry, y = loop_func(carry, x)` for each x; gives the last carry and the list of ys.

    Without `xs` it runs `length` times on None. It is one region unless `unroll`.
    """

    def __call__(
        self, loop_func: Function, init: Any, xs: Any, length: int | None = None, unroll: bool = True
    ) -> tuple[Any, list[Any]]:
        if xs is None and length is None:
            raise ValueError("For 'Scan', give 'xs' or 'length'.")
        items = [None] * (length or 0) if xs is None else list(xs)
        if length is not None and length != len(items):
            raise ValueError(f"For 'Scan', 'length' is {length}, but 'xs' has {len(items)} items.")
        carry, ys = init, list[object]()
        # A carry that starts as a number has its lasting type only after the first item.
        first = 0 if all(isinstance(leaf, Tensor) for leaf in nested.flatten(init)[0]) else 1
        for at, item in enumerate(items):
            if at == first and not unroll and (rolled := _rolled_scan(loop_func, carry, items[at:])):
                return rolled[0], ys + rolled[1]
            carry, y = loop_func(carry, item)
            ys.append(y)
        return carry, ys
