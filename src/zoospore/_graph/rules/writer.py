"""What a format has to offer: the few operations into which the rules translate a traced graph."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.sizes import Size, fixed

#: Each is an int or a `Size`.
Sizes = Sequence[Any]
Ints = Sequence[int]
COMPARISONS = ("eq", "lt", "le", "gt", "ge")


@dataclass(frozen=True)
class Term:
    """A tensor in the model that is being written. Only the operands of a rule are sure to have a `shape`."""

    writer: Writer
    name: str
    dtype: torch.dtype
    shape: tuple[Any, ...] = ()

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


Operand = Term | Size | float
#: Takes the writer, the type of the first result and the operator's arguments. Gives the leading results.
ExportRule = Callable[..., Term | list[Term]]


def known(shape: Sizes) -> Sizes:
    if not all(isinstance(size, int | Size) for size in shape):
        raise Unsupported("it needs a size that is not a multiple of a varying size plus a constant")
    return shape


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
        #: The sizes of the inputs' open axes.
        self._axes: dict[str, Term] = {}
        #: For each other size that is read at run time, its tensor and its axis.
        self._unknown: dict[str, tuple[Term, int]] = {}

    def fresh(self, stem: str) -> str:
        return f"/{stem}_{next(self._numbers)}"

    def measured(self, x: Term) -> Term:
        """With a `Size` for each size that is not known, which is read from the tensor if a rule uses it."""
        names = {axis: f"{x.name}[{axis}]" for axis, size in enumerate(x.shape) if size is None}
        self._unknown |= {name: (x, axis) for axis, name in names.items()}
        return replace(x, shape=tuple(Size((names[at],)) if n is None else n for at, n in enumerate(x.shape)))

    def _name_axes(self, x: Term, shape: Sizes) -> None:
        for axis, size in enumerate(shape):
            if isinstance(size, Size) and size.names[0] not in self._axes:
                self._axes[size.names[0]] = self._length(x, axis)

    def _factors(self, size: Size) -> list[Term]:
        return [self._axes.get(name) or self._length(*self._unknown[name]) for name in size.names]

    def term(self, value: Operand, dtype: torch.dtype) -> Term:
        """A term, a number or a `Size` as a term of this dtype."""
        if isinstance(value, Term):
            return value.to(dtype)
        if isinstance(value, Size):
            return self.size(value).to(dtype)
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
    def _length(self, x: Term, axis: int) -> Term: ...

    @abstractmethod
    def input(self, name: str, kind: TensorType) -> Term:
        """Declares an input, from which the sizes that it is the first to have are read."""

    @abstractmethod
    def weight(self, name: str, values: torch.Tensor) -> Term: ...

    @abstractmethod
    def constant(self, values: torch.Tensor) -> Term: ...

    @abstractmethod
    def size(self, size: Size) -> Term:
        """As a 0-d tensor of int64."""

    @abstractmethod
    def pointwise(self, function: str, operands: Sequence[Term], dtype: torch.dtype) -> Term:
        """`function` has ATen's name, or is the `and`, `or` or `not` of bools."""

    @abstractmethod
    def cast(self, x: Term, dtype: torch.dtype) -> Term: ...

    @abstractmethod
    def count(self, stop: Size) -> Term:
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
    def slice(self, x: Term, axis: int, start: Any, stop: Any, step: int = 1) -> Term:
        """As Python slices, with a positive step. `stop` may be None."""

    @abstractmethod
    def flip(self, x: Term, axis: int) -> Term: ...

    @abstractmethod
    def concatenate(self, parts: Sequence[Term], axis: int) -> Term: ...

    @abstractmethod
    def pad(self, x: Term, before: Ints, after: Ints, value: float) -> Term:
        """With an amount for every axis."""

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
    def order(self, x: Term, axis: int, descending: bool, count: Any = None) -> Term:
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
