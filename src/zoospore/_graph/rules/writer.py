"""What a format has to offer: the few operations into which the rules translate a traced graph.

A rule may compute with a `Size` and ask whether it `==` another, which means that the two are always equal.
"""

from __future__ import annotations

import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.expressions import Atom, Real, Size, lowest, of_atom

#: Each may be a `Size`.
Sizes = Sequence[int]
Ints = Sequence[int]
COMPARISONS = ("eq", "lt", "le", "gt", "ge")
#: The element-wise function for each that a `Real` may apply, or that rounds one.
_ON_REALS: dict[object, str] = {
    **{function: function.__name__ for function in (operator.add, operator.sub, operator.mul, operator.neg)},
    **{function: function.__name__ for function in (math.sqrt, math.log, math.floor, math.ceil)},
    abs: "abs",
    round: "round",
    operator.pow: "pow",
    operator.truediv: "div",
    operator.floordiv: "floor_divide",
    operator.mod: "remainder",
}


@dataclass(frozen=True)
class Term:
    """A tensor in the model that is being written. Only the operands of a rule are sure to have a `shape`."""

    writer: Writer
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    def shaped(self, shape: Sizes) -> Term:
        return replace(self, shape=tuple(shape))

    def to(self, dtype: torch.dtype) -> Term:
        return self if dtype is self.dtype else self.writer.cast(self, dtype)

    def apply(self, function: str, *others: Operand) -> Term:
        """An element-wise function of this term and others, which take its dtype."""
        operands = [self, *(self.writer.term(other, self.dtype) for other in others)]
        return self.writer.pointwise(
            function, operands, torch.bool if function in COMPARISONS else self.dtype
        )

    def __add__(self, other: Operand) -> Term:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Term:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Term:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Term:
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Term:
        return self.writer.term(other, self.dtype) / self


Operand = Term | float
#: Takes the writer, the type of the first result and the operator's arguments. Gives the leading results.
ExportRule = Callable[..., Term | list[Term]]


def fixed(size: int) -> int:
    """For a rule that has to know a size."""
    if type(size) is not int:
        raise Unsupported("it needs to know a size that varies")
    return size


def fixed_per_axis(values: Ints, count: int) -> list[int]:
    return [fixed(value) for value in values] * (count // len(values))


def per_channel(values: Term, rank: int) -> Term:
    return values.writer.reshape(values, [-1, *[1] * (rank - 2)])


@dataclass(frozen=True)
class Region:
    """A nested graph. `write` adds its nodes, given terms for its leading inputs; the rest are bound."""

    write: Callable[[Sequence[Term]], list[Term]]
    inputs: list[TensorType]
    outputs: list[TensorType]


@dataclass(frozen=True)
class Window:
    """How a convolution or a pool moves over the spatial axes."""

    size: Ints
    stride: Ints
    before: Ints
    after: Ints
    dilation: Ints


class Writer(ABC):
    """Axes are never negative here. A method raises `Unsupported` for what its format lacks."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._scalars: dict[tuple[str, torch.dtype], Term] = {}
        #: The tensor and the axis from which a size can be read.
        self._axes: ChainMap[object, tuple[Term, int]] = ChainMap()
        self._computed: ChainMap[object, Term] = ChainMap()

    def fresh(self, stem: str) -> str:
        return f"/{stem}_{next(self._numbers)}"

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For a region, whose terms cannot be read after it."""
        outer = self._axes, self._computed
        self._axes, self._computed = self._axes.new_child(), self._computed.new_child()
        try:
            yield
        finally:
            self._axes, self._computed = outer

    def measured(self, x: Term) -> Term:
        """Notes that its sizes can be read from it. A loop gives an unknown one a new value each time."""
        for axis, size in enumerate(x.shape):
            if isinstance(size, Size) and (size.unknowns or size not in self._axes):
                self._axes[size] = x, axis
        return x

    def name_size(self, size: int, x: Term) -> None:
        """Notes that a size is the value of this tensor."""
        self._computed[size] = self.as_number(x)

    def number(self, size: int) -> Term:
        """A `Size` in the format's own form of an int."""
        assert isinstance(size, Size)
        if size in self._computed:
            return self._computed[size]
        try:
            found = self._polynomial(size)
        except Unsupported:
            if size not in self._axes:
                raise
            found = self.length(*self._axes[size])
        if not size.unknowns:
            self._computed[size] = found
        return found

    def _polynomial(self, size: Size) -> Term:
        total: Term | None = None
        for (first, *others), factor in (term for term in size.terms.items() if term[0]):
            if not others and of_atom(first) is size:
                return self._atom(first)
            product = self.number(of_atom(first))
            for each in [*map(of_atom, others), *[factor] * (factor != 1)]:
                product = self._on_sizes("mul", product, each)
            total = product if total is None else self._on_sizes("add", total, product)
        assert total is not None
        return self._on_sizes("add", total, size.terms[()]) if () in size.terms else total

    def _on_sizes(self, function: str, *operands: Term | int) -> Term:
        return self.on_numbers(function, *(self.number(n) if isinstance(n, Size) else n for n in operands))

    def _atom(self, atom: Atom) -> Term:
        function, args = atom.function, atom.args
        if function is operator.floordiv:
            top, divisor = args
            if isinstance(divisor, Size) and lowest(divisor) <= 0:
                # A test of the sizes is computed even where another has ruled out a zero.
                divisor += 1 - expressions.minimum(abs(divisor), 1)
            return self._on_sizes(
                "div" if lowest(top) >= 0 <= lowest(divisor) else "floor_divide", top, divisor
            )
        if function is min or function is max:
            return self._on_sizes(f"{function.__name__}imum", *args)
        return self.as_number(self._real(atom).to(torch.int64))

    def _real(self, term: expressions.Term) -> Term:
        """A cast is left to the caller."""
        is_cast = term.function in (float, math.trunc)
        if not (is_cast or term.function in _ON_REALS):
            raise Unsupported("it needs a number that Python computes from the sizes")
        first = self.term(term.args[0], torch.float64)
        return first if is_cast else first.apply(_ON_REALS[term.function], *term.args[1:])

    def term(self, value: Operand, dtype: torch.dtype) -> Term:
        """A term, or a number that may be symbolic, as a term of this dtype."""
        if isinstance(value, Term):
            return value.to(dtype)
        if isinstance(value, Real):
            return self._real(value).to(dtype)
        if isinstance(value, Size):
            return self.as_tensor(self.number(value)).to(dtype)
        if (key := (repr(value), dtype)) not in self._scalars:
            exact = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
            self._scalars[key] = self.constant(exact.to(dtype))
        return self._scalars[key]

    def where(self, test: Term, yes: Operand, no: Operand, dtype: torch.dtype) -> Term:
        yes, no = self.term(yes, dtype), self.term(no, dtype)
        if dtype is torch.bool:
            return test.apply("and", yes).apply("or", test.apply("not").apply("and", no))
        return self.pointwise("where", [test, yes, no], dtype)

    @abstractmethod
    def length(self, x: Term, axis: int) -> Term:
        """As a number."""

    @abstractmethod
    def on_numbers(self, function: str, *operands: Term | int) -> Term:
        """`add`, `mul`, `minimum`, `maximum`, `floor_divide`, or `div` where that gives the same."""

    @abstractmethod
    def as_tensor(self, number: Term) -> Term:
        """Of int64, without axes."""

    @abstractmethod
    def as_number(self, x: Term) -> Term: ...

    @abstractmethod
    def input(self, name: str, kind: TensorType) -> Term: ...

    @abstractmethod
    def weight(self, name: str, values: torch.Tensor) -> Term: ...

    @abstractmethod
    def constant(self, values: torch.Tensor) -> Term: ...

    @abstractmethod
    def pointwise(self, function: str, operands: Sequence[Term], dtype: torch.dtype) -> Term:
        """`function` has ATen's name, or is the `and`, `or` or `not` of bools."""

    @abstractmethod
    def cast(self, x: Term, dtype: torch.dtype) -> Term: ...

    @abstractmethod
    def count(self, stop: int) -> Term:
        """The int64 numbers from zero up to `stop`."""

    @abstractmethod
    def reshape(self, x: Term, shape: Sizes) -> Term: ...

    @abstractmethod
    def unsqueeze(self, x: Term, axis: int) -> Term: ...

    @abstractmethod
    def expand(self, x: Term, shape: Sizes) -> Term: ...

    @abstractmethod
    def tile(self, x: Term, repeats: Sizes) -> Term: ...

    @abstractmethod
    def permute(self, x: Term, order: Ints) -> Term: ...

    @abstractmethod
    def slice(self, x: Term, axis: int, start: int, stop: int | None, step: int = 1) -> Term:
        """As Python slices, with a positive step. `stop` may be None."""

    @abstractmethod
    def flip(self, x: Term, axis: int) -> Term: ...

    @abstractmethod
    def concatenate(self, parts: Sequence[Term], axis: int) -> Term: ...

    @abstractmethod
    def pad(self, x: Term, before: Sizes, after: Sizes, value: float) -> Term:
        """With an amount for every axis, none negative."""

    @abstractmethod
    def take(self, x: Term, indices: Term, axis: int) -> Term:
        """The axis is replaced by those of `indices`."""

    @abstractmethod
    def take_along(self, x: Term, indices: Term, axis: int) -> Term: ...

    @abstractmethod
    def put(self, x: Term, indices: Term, rows: Term, adds: bool) -> Term:
        """Replaces or adds to the entries of the first axis that a vector of `indices` names."""

    @abstractmethod
    def put_along(self, x: Term, indices: Term, new: Term, axis: int, how: str | None) -> Term:
        """The inverse of `take_along`. `how` is Sum, Prod, Max or Min, or None to replace."""

    @abstractmethod
    def nonzero(self, mask: Term) -> Term:
        """A row of coordinates for each element that holds."""

    @abstractmethod
    def order(self, x: Term, axis: int, descending: bool, count: int | None = None) -> Term:
        """The indices that sort it stably, or the first `count` of them. It holds no NaN."""

    @abstractmethod
    def reduce(self, how: str, x: Term, axes: Ints, keep: bool) -> Term:
        """`how` is Sum, Mean, Prod, Max or Min."""

    @abstractmethod
    def position_of(self, extreme: str, x: Term, axis: int) -> Term:
        """The first index of the Max or the Min, without the axis."""

    @abstractmethod
    def cumulative_sum(self, x: Term, axis: int) -> Term: ...

    @abstractmethod
    def softmax(self, x: Term, axis: int, logarithm: bool) -> Term: ...

    @abstractmethod
    def matmul(self, a: Term, b: Term) -> Term:
        """Of two matrices, or of two stacks of them."""

    @abstractmethod
    def convolve(self, x: Term, weight: Term, bias: Term | None, window: Window, groups: int) -> Term: ...

    @abstractmethod
    def convolve_transposed(
        self, x: Term, weight: Term, window: Window, groups: int, extra: Ints, shape: Sizes
    ) -> Term:
        """`extra` lengthens each spatial axis, and `shape` is the result's."""

    @abstractmethod
    def max_pool(self, x: Term, window: Window) -> Term: ...

    @abstractmethod
    def average_pool(self, x: Term, size: Ints, stride: Ints) -> Term:
        """Without padding."""

    @abstractmethod
    def batch_norm(
        self, x: Term, scale: Term, shift: Term, mean: Term, variance: Term, epsilon: float
    ) -> Term:
        """Of images, with running statistics."""

    @abstractmethod
    def layer_norm(self, x: Term, scale: Term, shift: Term, axis: int, epsilon: float) -> Term: ...

    @abstractmethod
    def branch(self, test: Term, yes: Region, no: Region) -> list[Term]: ...

    @abstractmethod
    def loop(self, carries: Sequence[Term], body: Region) -> list[Term]:
        """As the IR's `while`: the first carry says whether to go on."""

    @abstractmethod
    def scan(
        self, carries: Sequence[Term], stacks: Sequence[Term], body: Region, reverse: bool
    ) -> list[Term]: ...
