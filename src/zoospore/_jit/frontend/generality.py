"""Which sizes and numbers of a call a trace takes as symbols, and how later calls give their values."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import NamedTuple, Protocol, TypeVar, cast

import torch

from zoospore._core.holder import Holder
from zoospore._eager.tensor.strings import StringMethods
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.sizes.assumptions import Assumptions, Values, is_symbolic
from zoospore._graph.sizes.evaluation import Script
from zoospore._graph.sizes.expressions import hint
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.locations import Location

_N = TypeVar("_N", int, float)
#: A label for each number of a source: None keeps it fixed, and equal labels share a symbol.
Labels = Sequence[Hashable | None]
#: For the leaves of a call's arguments, by position: the axes that are declared to vary.
Declaration = Callable[[Arguments], Mapping[int, Collection[int]]]
#: From a call's leaves and captured payloads to the symbols' values; None if the graph does not suit them.
Measure = Callable[[Sequence[object], Sequence[torch.Tensor]], Values | None]
#: A float holds every int below this.
_LARGEST = 2**53
_MOST_SOURCES = 2**14


class Source(NamedTuple):
    """A leaf of the arguments; or a captured tensor or a number, which a later trace knows by `place`."""

    position: int
    place: Hashable | None = None
    is_number: bool = False

    def __str__(self) -> str:
        if self.place is None:
            return f"leaves[{self.position}]"
        return f"locations[{self.position}].get()" if self.is_number else f"payloads[{self.position}]"


class Opener(Protocol):
    #: The least value of a symbolic size. 0 and 1 change how tensors broadcast and lie in memory.
    least: int

    def begin(self, arguments: Arguments) -> Assumptions:
        """A trace starts, and keeps its guards in the result."""

    def labels(self, source: Source, numbers: tuple[float, ...]) -> Labels:
        """`numbers` are a tensor's sizes and then its strides, or one Python number."""


@dataclass
class _Seen:
    last: tuple[float, ...]
    varies: list[bool]
    #: Equal for sources that have always had the same numbers.
    digest: int


def subject_of(arguments: Arguments) -> Hashable:
    """The functions and Cells among them. One wrapper may serve many that have nothing in common."""
    codes = (thing.__code__ for thing in arguments.objects if isinstance(thing, FunctionType))
    return *codes, *(id(leaf) for leaf in arguments.leaves if callable(leaf))


class History:
    """The `Opener` of one function: what is declared to vary, or has been seen to, is a symbol."""

    least = 2

    def __init__(self, declaration: Declaration | None = None) -> None:
        self._declaration, self._declared = declaration, cast(Mapping[int, Collection[int]], {})
        self._seen: dict[Hashable, _Seen] = {}
        self._structures: dict[Hashable, int] = {}
        self._first_shapes: dict[Hashable, set[torch.Size]] = {}
        self._structure, self._opens_all, self._expects_change = 0, False, False

    def begin(self, arguments: Arguments) -> Assumptions:
        if len(self._seen) + len(self._structures) > _MOST_SOURCES:
            self._seen, self._structures, self._first_shapes = {}, {}, {}
        tensors = (leaf for leaf in arguments.leaves if not isinstance(leaf, StringMethods))
        shapes = {leaf._data.shape for leaf in tensors if isinstance(leaf, Holder)}
        first = self._first_shapes.setdefault(subject := subject_of(arguments), shapes)
        # Arguments that come with other parts and other shapes, as with a cache, will go on changing.
        key = subject, arguments.structure
        self._opens_all = self._expects_change or (key not in self._structures and not first <= shapes)
        self._structure = self._structures.setdefault(key, len(self._structures))
        self._declared = self._declaration(arguments) if self._declaration else {}
        return Assumptions()

    def open_all(self) -> bool:
        """Makes every size of the arguments a symbol from now on. False if they are already."""
        if self._expects_change:
            return False
        self._expects_change, self._seen, self._structures = True, {}, {}
        return True

    def labels(self, source: Source, numbers: tuple[float, ...]) -> Labels:
        key = source.place or (self._structure, source.position), len(numbers)
        is_open = self._opens_all and source.place is None and type(sum(numbers)) is int
        seen = self._seen.setdefault(key, _Seen(numbers, [is_open] * len(numbers), hash(numbers)))
        if numbers != seen.last:
            seen.varies = [was or a != b for was, a, b in zip(seen.varies, numbers, seen.last, strict=True)]
            seen.last, seen.digest = numbers, hash((seen.digest, numbers))
        declared = self._declared.get(source.position, ()) if source.place is None else ()
        shared = seen.digest if len(numbers) > 1 else key
        return [(shared, at) if varies or at in declared else None for at, varies in enumerate(seen.varies)]


def _is_open(value: object, least: int) -> bool:
    """Whether a symbol can stand for it."""
    if type(value) is float:
        return 0 < abs(value) < math.inf
    return type(value) is int and least <= value < _LARGEST


def fits(tensor: torch.Tensor, strides: tuple[int, ...]) -> bool:
    return TensorType.of(tensor).laid_out_as(strides)


class Symbols:
    """Those of one trace."""

    def __init__(self, arguments: Arguments, opener: Opener | None = None) -> None:
        self.assumptions, self.opener = opener.begin(arguments) if opener else Assumptions(), opener
        #: What has symbols in it: the types of tensors, and numbers.
        self.tensors: dict[Source, TensorType] = {}
        self.numbers: dict[Source, float] = {}
        #: For each symbol, its source and its position among that one's numbers.
        self.origins: list[tuple[Source, int]] = []
        #: Where the numbers lie that are no arguments.
        self.locations: list[Location] = []
        self._tests: list[str] = []
        self._by_label: dict[Hashable, float] = {}

    def _symbol(self, source: Source, at: int, label: Hashable | None, value: _N, least: int) -> _N:
        if label is None or not _is_open(value, least):
            return value
        if (key := (label, value)) not in self._by_label:
            self._by_label[key] = self.assumptions.new_symbol(value, least)
            self.origins.append((source, at))
            self._tests.append(f"type(value) is {type(value).__name__} and is_open(value, {least})")
        return self._by_label[key]  # type: ignore[return-value]

    def number(self, source: Source, value: _N) -> _N:
        label = self.opener.labels(source, (value,))[0] if self.opener else None
        if is_symbolic(made := self._symbol(source, 0, label, value, 0)):
            self.numbers[source] = made
        return made

    def state_number(self, location: Location, value: _N) -> _N:
        made = self.number(Source(len(self.locations), (id(location.owner), location.name), True), value)
        self.locations += [location] if is_symbolic(made) else []
        return made

    def tensor(self, source: Source, kind: TensorType) -> TensorType:
        if self.opener is None:
            return kind
        labels, rank, least = (
            self.opener.labels(source, kind.shape + kind.strides),
            len(kind.shape),
            self.opener.least,
        )
        if all(label is None for label in labels) or (self.opener and self.opener.least and not kind.numel):
            return kind
        shape = tuple(
            self._symbol(source, axis, labels[axis], size, least) for axis, size in enumerate(kind.shape)
        )
        strides, step = list(kind.strides), 1
        for axis in reversed(kind.order):
            if shape[axis] is not kind.shape[axis] or kind.shape[axis] > 1:
                if strides[axis] and strides[axis] != hint(step):
                    step = self._symbol(source, rank + axis, labels[rank + axis], strides[axis], least)
                strides[axis], step = (step, step * shape[axis]) if strides[axis] else (0, step)
            else:
                strides[axis] = step
        if not is_symbolic(made := kind._replace(shape=shape, strides=tuple(strides))):
            return kind
        self.tensors[source] = made
        return made

    def _reader(self, source: Source, at: int) -> str:
        if source in self.numbers:
            return str(source)
        rank, tensor = len(self.tensors[source].shape), f"{source}{'._data' * (source.place is None)}"
        return f"{tensor}.shape[{at}]" if at < rank else f"{tensor}.stride({at - rank})"

    def measure(self, guarded: bool = True) -> Measure:
        """The tensors' dtypes and devices are for the caller to test."""
        script = Script()
        script.scope |= {"fits": fits, "is_open": _is_open, "locations": self.locations}
        script.lines.append(f"values = {''.join(f'{self._reader(*origin)}, ' for origin in self.origins)}")
        for at, test in enumerate(self._tests):
            script.lines += [f"value = values[{at}]", f"if not ({test}): return None"]
        for source, kind in self.tensors.items():
            shape, strides = script.text(kind.shape), script.text(kind.strides)
            script.lines += [
                f"x = {source}{'._data' * (source.place is None)}",
                f"if x.shape != {shape} or not (x.stride() == {strides} or fits(x, {strides})): return None",
            ]
        for guard in self.assumptions.guards if guarded else ():
            script.require(guard, "return None")
        return cast(Measure, script.function("values", "return None", "leaves, payloads"))
