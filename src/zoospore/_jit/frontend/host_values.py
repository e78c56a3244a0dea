"""What Python computes from the values of tensors, such as `x.asnumpy().max()`, put off until the graph runs.

Only functions without effects are put off, so a call that fails can still be run again eagerly. Each is tried
once on a *sample*, made-up values that cannot be written to. That shows the type of its result, which every
call checks, and that it changes no operand. Whatever needs the real thing ends the trace.
"""

from __future__ import annotations

import operator
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NoReturn, TypeVar, cast

import numpy as np
import torch

from zoospore._core import nested
from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import FROM_TORCH
from zoospore._core.holder import Holder, wrap
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import TensorType, number_type
from zoospore._graph.sizes.assumptions import hinted
from zoospore._graph.sizes.expressions import hint
from zoospore._jit.frontend import numbers, policy
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.terms import Break, Terms
from zoospore._jit.tracing import recorder
from zoospore._jit.tracing.symbols import is_traced_number, number_of, numbers_in
from zoospore._jit.tracing.traced import Traced

_T = TypeVar("_T")
Function = Callable[..., object]
_Operands = tuple[Sequence[object], Mapping[str, object]]
#: Why a call has to be traced again: see `Terms.irregular`.
IRREGULAR = "what Python computes from a tensor has another type on each call"
_DATA = (np.ndarray, np.generic, np.dtype, int, float, complex, str)
#: A longer computation is better left to a loop of Python's.
_DEEPEST = 64


class HostValue:
    """`function(*args, **kwargs)`, whose operands may be traced payloads and other such values."""

    def __init__(
        self,
        function: Function,
        operands: _Operands,
        sample: object,
        reads: Sequence[Break],
    ) -> None:
        self._function, self._operands, self._sample, self._reads = function, operands, sample, reads
        self._depth: int = 1 + max((each._depth for each in _inside(operands)), default=0)
        #: The payload whose memory it shares, and the number of writes that this had had when it was read.
        self._viewed: tuple[Traced, int] | None = None

    def _needed(self, *_: object, **__: object) -> NoReturn:
        raise _ending(self._reads)

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __hash__ = __iter__ = __contains__ = _needed
    __str__ = __repr__ = __format__ = __array__ = __reduce_ex__ = __setitem__ = __delitem__ = _needed
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __round__ = __len__ = _needed

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or not isinstance(self._sample, _DATA) or not hasattr(self._sample, name):
            self._needed()
        if self._function is _array and self._viewed and name in ("shape", "ndim", "size"):
            return getattr(wrap(self._viewed[0]), name)
        if self._function is _array and name == "dtype":
            return getattr(self._sample, name)
        if not callable(getattr(self._sample, name)):
            return computed(getattr, self, name)
        if name in _WITH_EFFECTS:
            self._needed()
        return lambda *args, **kwargs: computed(_method, self, name, *args, **kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            self._needed()
        vars(self)[name] = value

    def __getitem__(self, index: object) -> HostValue:
        return computed(operator.getitem, self, index)

    @property
    def _kind(self) -> type:
        """Its type, if that cannot depend on values."""
        return type(self._sample) if self._function in (_array, _listed, *numbers.KINDS) else self._needed()


_WITH_EFFECTS = frozenset(["dump", "resize", "setflags", "tofile"])


def _method(owner: object, name: str, /, *args: object, **kwargs: object) -> object:
    return getattr(owner, name)(*args, **kwargs)


def _array(payload: torch.Tensor) -> object:
    """A copy, since the payload may lie in an arena."""
    return to_numpy(payload).copy("K")


def _listed(payload: torch.Tensor) -> object:
    return to_numpy(payload).tolist()


def _inside(value: object) -> list[HostValue]:
    return [leaf for leaf in nested.flatten(value)[0] if isinstance(leaf, HostValue)]


def is_among(*values: object) -> bool:
    return bool(_inside(values))


def _ending(reads: Sequence[Break]) -> GraphBreak:
    error = GraphBreak(reads[0].reason)
    error.location = reads[0].location
    return error


def refuse(*values: object) -> NoReturn:
    """Ends the trace, for the reads that these values come from."""
    raise _ending([read for value in _inside(values) for read in value._reads])


def read(tensor: Holder, as_list: bool, cause: Break) -> HostValue:
    """`asnumpy` or `tolist`."""
    payload = recorder.current().lift(tensor._data)
    sample = np.asarray(np.random.default_rng(0).uniform(0.25, 1, hinted(numbers_in(tuple(payload.shape)))))
    sample = _sealed(sample.astype(FROM_TORCH[payload.dtype]._numpy))
    # The copy keeps today's values if the tensor is written to before they are needed.
    operands = [payload.detach().clone()], dict[str, object]()
    if as_list:
        return HostValue(_listed, operands, sample.tolist(), [cause])
    array = HostValue(_array, operands, sample, [cause])
    array._viewed = payload, payload.memory.version
    return array


def unknown(cause: Break) -> HostValue:
    """A result that may be dropped, and nothing else."""
    return HostValue(lambda: None, ([], {}), None, [cause])


def _sealed(value: _T) -> _T:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


def _holds_objects(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.hasobject


def _is_data(value: object) -> bool:
    leaves = nested.flatten(value)[0]
    return all(isinstance(leaf, _DATA) and not _holds_objects(leaf) for leaf in leaves)


def _check_is_current(value: HostValue) -> None:
    """An array that shares a tensor's memory shows later writes to it, and the graph's copy would not."""
    if value._sample is None:
        value._needed()
    if value._viewed is not None:
        there, version = value._viewed
        here = recorder.current().lift(there)
        if there.memory.version != version or (here is not there and here.memory.version):
            value._needed()


@contextmanager
def _trying(reads: Sequence[Break]) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield
    except Exception:
        raise _ending(reads) from None


def _prepared(operands: object, reads: Sequence[Break]) -> tuple[_Operands, _Operands]:
    """The operands as they are kept, and their samples."""

    def kept(leaf: object) -> object:
        if is_traced_number(leaf):
            sample = hint(number_of(cast(float, leaf)))
            return HostValue(torch.Tensor.item, ([numbers.payload_of(leaf, type(sample))], {}), sample, reads)
        if isinstance(leaf, RuntimeNumber):
            return HostValue(torch.Tensor.item, ([leaf._data], {}), leaf.kind(1), reads)
        if isinstance(leaf, HostValue):
            _check_is_current(leaf)
        elif isinstance(leaf, np.ndarray) and _is_data(leaf):
            return _sealed(leaf.copy("K"))
        elif not (policy.is_constant(leaf) or (isinstance(leaf, type) and policy.is_native(leaf))):
            raise _ending(reads)
        return leaf

    held = nested.map_leaves(kept, operands)
    return held, nested.map_leaves(sample_of, held)


def computed(function: Function, /, *args: object, **kwargs: object) -> HostValue:
    """`function(*args, **kwargs)`, for one that has no effects unless it writes to an array."""
    return computed_for((), function, args, kwargs)


def computed_for(
    causes: Sequence[Break], function: Function, args: Sequence[object], kwargs: Mapping[str, object]
) -> HostValue:
    """`causes` are the breaks that it brings, beside those of its operands."""
    given = _inside((args, kwargs))
    reads = list(dict.fromkeys([*causes, *(read for each in given for read in each._reads)]))
    operands, (sample_args, sample_kwargs) = _prepared((args, kwargs), reads)
    with _trying(reads):
        sample = function(*sample_args, **sample_kwargs)
    result = HostValue(function, operands, nested.map_leaves(_sealed, sample), reads)
    if not _is_data(sample) or result._depth > _DEEPEST:
        raise _ending(reads)
    arrays = [leaf for leaf in nested.flatten(sample)[0] if isinstance(leaf, np.ndarray)]
    for each in given:
        if each._viewed and any(
            np.may_share_memory(a, b) for a in arrays for b in nested.flatten(each._sample)[0]
        ):
            if len(given) > 1:
                raise _ending(reads)
            result._viewed = each._viewed
    return result


def _step(argument: object, steps: dict[int, Function], payloads: list[torch.Tensor]) -> Function:
    """What gives the argument, from the values of the payloads and a dict of what is computed already."""
    if isinstance(argument, torch.Tensor):
        at = len(payloads)
        payloads.append(argument)
        return lambda values, done: values[at]
    if isinstance(argument, HostValue):
        if id(argument) not in steps:
            steps[id(argument)] = _call_step(argument, steps, payloads)
        return steps[id(argument)]
    if (parts := nested.parts_of(argument)) is None:
        return lambda values, done: argument
    kind, keys, items = type(argument), parts[0], [_step(item, steps, payloads) for item in parts[1]]
    return lambda values, done: nested.assemble(kind, keys, [item(values, done) for item in items])


def _call_step(value: HostValue, steps: dict[int, Function], payloads: list[torch.Tensor]) -> Function:
    function, key = value._function, id(value)
    args = [_step(argument, steps, payloads) for argument in value._operands[0]]
    kwargs = {name: _step(argument, steps, payloads) for name, argument in value._operands[1].items()}

    def run(values: Sequence[torch.Tensor], done: dict[int, object]) -> object:
        if key not in done:
            named = {name: step(values, done) for name, step in kwargs.items()} if kwargs else kwargs
            done[key] = function(*[step(values, done) for step in args], **named)
        return done[key]

    return run


def _program(value: HostValue) -> tuple[Function, list[torch.Tensor]]:
    """A function that computes it from the values of some payloads, and those."""
    _check_is_current(value)
    payloads: list[torch.Tensor] = []
    step = _step(value, {}, payloads)

    def run(*values: torch.Tensor) -> object:
        try:
            return step(values, {})
        except Exception as error:
            raise ops.Abort(f"{type(error).__name__}: {error}") from None

    return run, payloads


def shown(value: HostValue) -> tuple[Function, list[torch.Tensor]]:
    """`_program`, for output. That makes no break."""
    for each in value._reads:
        each.is_shown = True
    return _program(value)


def _use(value: HostValue) -> None:
    for each in value._reads:
        if each.terms is None:
            raise _ending([each])
        each.is_used = True


def _in_graph(value: HostValue, convert: Callable[[object], torch.Tensor], kind: TensorType) -> torch.Tensor:
    """`kind` is the sample's. A size in it that a symbol of an operand has too is taken for that symbol."""
    _use(value)
    (run, payloads), reads = _program(value), value._reads
    sizes = {(at, axis): size for at, each in enumerate(payloads) for axis, size in enumerate(each.shape)}
    symbols = {hint(number_of(size)): place for place, size in sizes.items() if is_traced_number(size)}
    fixed, dtype = kind.shape, kind.dtype
    places = [symbols.get(size) for size in fixed]
    shape = [number_of(sizes[place]) if place else size for place, size in zip(places, fixed, strict=True)]

    def call(*values: torch.Tensor) -> list[torch.Tensor]:
        result = convert(run(*values))
        expected = [
            values[at[0]].shape[at[1]] if at else size for at, size in zip(places, fixed, strict=True)
        ]
        if list(result.shape) != expected or result.dtype is not dtype:
            for each in reads:
                cast(Terms, each.terms).irregular.add(each.location)
            raise ops.Abort(IRREGULAR)
        return [result]

    results: list[torch.Tensor] = recorder.current().emit(
        ops.HOST, *payloads, function=call, types=[kind.contiguous(tuple(shape))]
    )
    return results[0]


def _scalar(device: torch.device, number: object) -> torch.Tensor:
    number = number.item() if isinstance(number, np.generic) else number
    if type(number) not in numbers.KINDS or (type(number) is int and abs(number) >= numbers.LARGEST):
        return torch.empty(0)
    return torch.full((), cast(float, number), dtype=number_type(type(number)).dtype, device=device)


def as_number(value: HostValue, of_numpy: bool = False) -> RuntimeNumber:
    """`of_numpy`: it is the operand of a tensor's operator, to which NumPy's scalars are Python's."""
    sample = value._sample.item() if of_numpy and isinstance(value._sample, np.generic) else value._sample
    if type(sample) not in numbers.KINDS:
        value._needed()
    kind = TensorType.of(numbers.payload_of(sample, type(sample)))
    return RuntimeNumber(_in_graph(value, partial(_scalar, torch.device(kind.device)), kind))


def as_tensor(make: Function, args: Sequence[object], kwargs: Mapping[str, object]) -> Holder:
    """`make(*args, **kwargs)`, which gives a Tensor."""
    reads = [read for each in _inside((args, kwargs)) for read in each._reads]
    operands, (sample_args, sample_kwargs) = _prepared((args, kwargs), reads)
    with _trying(reads):
        sample = cast(Holder, make(*sample_args, **sample_kwargs))
    value = HostValue(make, operands, sample, reads)
    return wrap(_in_graph(value, operator.attrgetter("_data"), TensorType.of(sample._data)))


def sample_of(value: object) -> object:
    return value._sample if isinstance(value, HostValue) else value


def viewed_by(value: object) -> Holder | None:
    """A Tensor over the memory that `value` shares, if it is a host value and shares any."""
    return wrap(value._viewed[0]) if isinstance(value, HostValue) and value._viewed else None


def made_from_viewed(value: HostValue) -> Callable[[Holder], object]:
    """For a view that outlives the call, and has to share the memory of the Tensor that it is given."""
    _use(value)
    if value._function is _array:
        return lambda tensor: to_numpy(tensor._data)
    (base,), operands = _inside(value._operands), value._operands
    make_base = made_from_viewed(base)

    def make(tensor: Holder) -> object:
        args, kwargs = nested.map_leaves(lambda leaf: make_base(tensor) if leaf is base else leaf, operands)
        return value._function(*args, **kwargs)

    return make


def kept_by_graph(value: HostValue) -> Callable[[], object]:
    """For another value that does. The graph computes it before it writes, since that may fail."""
    _use(value)
    (run, payloads), kept = _program(value), threading.local()
    recorder.current().emit(
        ops.PRINT, *payloads, render=lambda *values: partial(setattr, kept, "value", run(*values))
    )
    return lambda: vars(kept).pop("value")
