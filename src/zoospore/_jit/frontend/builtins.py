"""What Python's built-in functions do with traced values. On other values they are Python's own."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

import torch

from zoospore._core import nested
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder
from zoospore._core.staging import GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.sizes.expressions import formula, maximum, minimum
from zoospore._jit.frontend import choices, copying, flow, numbers, policy, protocols
from zoospore._jit.frontend.forms import RuntimeChoice
from zoospore._jit.frontend.host_values import HostValue
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.text import RuntimeText, deferred, staged_print
from zoospore._jit.frontend.watcher import IDENTITY
from zoospore._jit.tracing.symbols import is_guessed, is_traced_number, number_of, numbers_in, shown

if TYPE_CHECKING:
    from zoospore._jit.frontend.runtime import Runtime

Override = Callable[..., object]


class RuntimeRange:
    """A `range` with a bound that depends on a tensor. Only a `for` statement can take it."""

    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start, self.stop, self.step = start, stop, step

    def __iter__(self) -> Iterator[int]:
        raise GraphBreak("a range that depends on a tensor is used outside a for statement")


def as_index(value: object) -> Any:
    if not isinstance(value := numbers.at_run_time(value), Holder):
        return (
            value if is_traced_number(value) and isinstance(value, int) else operator.index(cast(int, value))
        )
    if not is_integral(value._data.dtype) or not (is_guessed(count := value._data.numel()) or count == 1):
        raise TypeError("Only an integer Tensor with one element can stand for an int.")
    return numbers.from_tensor(value, int, "an index")


def _range(runtime: Runtime, *args: object) -> range | RuntimeRange:
    runtime.protocols.operands(protocols.INDEX, *args)
    bounds = [choices.call(runtime.session, as_index, argument) for argument in args]
    if not any(isinstance(bound, RuntimeNumber) for bound in bounds) or len(bounds) > 3:
        return range(*bounds)
    start, stop, step = [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]
    numbers.require(numbers.payload_of(step != 0, bool), "the step of a range is zero")
    return RuntimeRange(start, stop, step)


def _conversion(kind: type) -> Override:
    def convert(runtime: Runtime, *args: Any, **kwargs: Any) -> object:
        if len(args) == 1 and isinstance(args[0], Holder):
            return numbers.from_tensor(args[0], kind, f"{kind.__name__}()")
        if kind is not bool and len(args) == 1 and not kwargs and is_traced_number(args[0]):
            return math.trunc(args[0]) if kind is int else args[0].__sym_float__()
        if kind is bool and len(args) == 1:
            return runtime.truth(*args, **kwargs)
        runtime.protocols.operands(protocols.NUMBER, *args)
        return kind(*args, **kwargs)

    return convert


def _extreme(function: Override, better: str) -> Override:
    def extreme(runtime: Runtime, *args: Any, key: object = None, **kwargs: object) -> object:
        items = list(runtime.iterable(args[0])) if len(args) == 1 else list(args)
        if not items or (kwargs and (len(args) > 1 or set(kwargs) != {"default"})):
            return function(*([items] if len(args) == 1 else args), **kwargs)
        if key is None and any(map(is_traced_number, items)) and {*map(_apparent_type, items)} == {int}:
            sizes = cast(list[int], numbers_in(items))
            return shown(functools.reduce(maximum if function is max else minimum, sizes))
        ranked = [(item if key is None else runtime.callee(key)(item), item) for item in items]
        best = ranked[0]
        for entry in ranked[1:]:
            is_better = runtime.truth(runtime.operate(better, entry[0], best[0]))
            best = flow.pick(runtime.session, is_better, entry, best)
        return best[1]

    return extreme


def _quantifier(decisive: bool) -> Override:
    def quantify(runtime: Runtime, iterable: Iterable[object]) -> bool | RuntimeNumber:
        result: bool | RuntimeNumber = not decisive
        for item in iterable:
            holds = runtime.truth(item)
            if holds is decisive:
                return decisive
            result = result | holds if decisive else result & holds
        return result

    return quantify


def _apparent_type(value: object) -> type:
    if isinstance(value, RuntimeNumber):
        return value.kind
    if is_traced_number(value):
        return int if isinstance(value, int) else float
    if isinstance(value, HostValue):
        return value._kind
    return (
        str if isinstance(value, RuntimeText) else range if isinstance(value, RuntimeRange) else type(value)
    )


def _has_own_test(kind: object) -> bool:
    return policy.is_traced(policy.member(type(kind), "__instancecheck__"))


def _type(runtime: Runtime, *args: Any) -> type:
    if len(args) != 1:
        return type(*args)
    runtime.access.depend_on_class(*args)
    return _apparent_type(*args)


def _isinstance(runtime: Runtime, value: object, kinds: Any) -> bool:
    apparent = _type(runtime, value)
    runtime.protocols.operands(
        ["__instancecheck__"], *(k for k in nested.flatten(kinds)[0] if _has_own_test(k))
    )
    return isinstance(value, kinds) if apparent is type(value) else issubclass(apparent, kinds)


def _getattr(runtime: Runtime, owner: object, name: str, *default: object) -> object:
    try:
        return runtime.get_attribute(owner, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


def _hasattr(runtime: Runtime, owner: object, name: str) -> bool:
    missing = object()
    return _getattr(runtime, owner, name, missing) is not missing


def _taking_function(function: Override, position: int) -> Override:
    """Native code would call the function that it is given without rewriting it."""

    def call(runtime: Runtime, *args: object, **kwargs: object) -> object:
        given = [runtime.callee(a) if at == position and callable(a) else a for at, a in enumerate(args)]
        return function(*given, **{k: runtime.callee(v) if callable(v) else v for k, v in kwargs.items()})

    return call


def _sorted(
    runtime: Runtime, iterable: Iterable[object], /, *, key: object = None, reverse: bool = False
) -> list[object]:
    items = list(iterable)
    items.sort(key=None if key is None else runtime.ranking(key), reverse=reverse)  # type: ignore[arg-type]
    return items


def _sum(runtime: Runtime, iterable: Iterable[Any], /, start: Any = 0) -> object:
    items = list(iterable)
    if not any(isinstance(item, RuntimeChoice) for item in items):
        return sum(items, start)
    return functools.reduce(functools.partial(runtime.operate, "add"), items, start)


def _vars(runtime: Runtime, *owner: object) -> object:
    if not owner:
        raise GraphBreak("vars() is asked for the local variables")
    return runtime.get_attribute(owner[0], "__dict__")


def _id(runtime: Runtime, thing: object) -> int:
    runtime.session.watcher.note_use(thing, IDENTITY)
    return id(thing)


def _print(runtime: Runtime, *args: object, **kwargs: Any) -> None:
    runtime.protocols.operands(protocols.TEXT, *args, depth=protocols.ALL_THE_WAY)
    staged_print(*args, **kwargs)


def _textual(function: Callable[..., str]) -> Override:
    def call(runtime: Runtime, *args: object, **kwargs: object) -> object:
        runtime.protocols.operands(protocols.TEXT, *args, depth=protocols.ALL_THE_WAY)
        return deferred(lambda a, k: function(*a, **k), args, kwargs)

    return call


def _operator(name: str) -> Override:
    return lambda runtime, *operands: runtime.operate(name, *operands)


def _mathematical(name: str) -> Override:
    def apply(_: Runtime, value: Any, *rest: object) -> object:
        if (
            is_traced_number(value := numbers.at_run_time(value))
            and not rest
            and name in ("sqrt", "log")
            and value > 0
        ):
            return shown(formula(getattr(math, name), number_of(value)))
        if rest or not isinstance(value, Holder):
            return getattr(math, name)(value, *rest)
        result = getattr(torch, name)(
            numbers.payload_of(numbers.from_tensor(value, float, f"math.{name}"), float)
        )
        if result.dtype is not torch.bool:
            numbers.require(result.isfinite(), f"math.{name} is outside its domain")
        return numbers.number(result)

    return apply


_TEXTUAL = (str, repr, format, str.format, str.join)
_OPERATORS = ("add", "sub", "mul", "truediv", "matmul", "neg", "eq", "ne", "lt", "le", "gt", "ge")
#: Each takes the runtime, and then the arguments of the function that it stands for.
OVERRIDES: dict[object, Override] = {
    range: _range,
    max: _extreme(max, "gt"),
    min: _extreme(min, "lt"),
    any: _quantifier(True),
    all: _quantifier(False),
    isinstance: _isinstance,
    type: _type,
    len: lambda runtime, thing: runtime.protocols.length(thing),
    reversed: lambda runtime, thing: runtime.protocols.reversed(thing),
    vars: _vars,
    id: _id,
    copy.copy: copying.shallow,
    copy.deepcopy: copying.deep,
    sorted: _sorted,
    sum: _sum,
    getattr: _getattr,
    hasattr: _hasattr,
    setattr: lambda runtime, owner, name, value: runtime.access.set(owner, name, value),
    delattr: lambda runtime, owner, name: runtime.access.delete(owner, name),
    print: _print,
    operator.not_: lambda runtime, value: runtime.negate(runtime.truth(value)),
    operator.getitem: lambda runtime, owner, index: runtime.items(owner)[index],
    Tensor.item: lambda _, tensor: numbers.from_tensor(tensor, None, "item()"),
    **{kind: _conversion(kind) for kind in numbers.KINDS},
    **{function: _textual(function) for function in _TEXTUAL},
    **{f: _taking_function(f, 0) for f in (map, filter, functools.reduce, itertools.starmap)},
    itertools.accumulate: _taking_function(itertools.accumulate, 1),
    **{getattr(operator, name): _operator(name) for name in _OPERATORS},
    **{
        getattr(math, name): _mathematical(name)
        for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "isnan", "isinf", "isfinite")
    },
}
#: The overrides that take a `RuntimeChoice` as it is, and not each of its options in turn.
TAKING_CHOICES = frozenset([range, print, *_TEXTUAL])
#: The overrides that see to the guards on their arguments themselves.
SELF_GUARDING = frozenset(
    [
        *(range, max, min, isinstance, type, len, reversed, vars, getattr, hasattr, setattr, delattr, print),
        *(
            copy.copy,
            copy.deepcopy,
            id,
            str,
            repr,
            format,
            operator.not_,
            operator.getitem,
            Tensor.item,
            *numbers.KINDS,
        ),
        *(getattr(operator, name) for name in _OPERATORS),
    ]
)
