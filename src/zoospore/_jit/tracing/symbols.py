"""Symbolic numbers as traced code sees them: ints and floats in all but their exact type.

They subclass torch's `SymInt` and `SymFloat`, which alone pass through its C++ and its gradient formulas.
Each comparison is guarded, and whatever needs the number itself, such as a hash, pins it.
"""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import torch

from zoospore._core import shapes
from zoospore._core.notices import PACKAGE_FOLDER, is_user_file
from zoospore._core.staging import GraphBreak
from zoospore._graph.ir.graph import TensorType, dense_strides
from zoospore._graph.rules.shapes import image, is_channels_last
from zoospore._graph.sizes import expressions
from zoospore._graph.sizes.assumptions import NEEDED, asker, is_symbolic, map_symbolic, pinned
from zoospore._graph.sizes.expressions import Real, Relation, Size, Symbolic, current, formula, rounded
from zoospore._graph.sizes.unknowns import Claim, is_unknown, unknowns_in

#: A guard's asker is whoever called this module.
__relays__ = True
_T = TypeVar("_T")
#: It stands in for methods of ints, of floats and of torch's symbols, whose signatures disagree.
Method = Callable[..., Any]
_SYMBOLIC = (torch.SymInt, torch.SymFloat)
#: A higher power of a size is not multiplied out.
_HIGHEST_POWER = 8
_FRONT_END = os.path.join(PACKAGE_FOLDER, "_jit", "frontend")


def _is_an_operator(file: str) -> bool:
    return not (is_user_file(file) or file.startswith(_FRONT_END))


def _rely_on(claim: Claim, is_native: bool) -> None:
    """What an operator guesses is checked on each call, unless it only concerns layout or broadcasting.

    torch's C++ tests for equality to find shortcuts, and its general code serves small sizes too.
    """
    if is_native:
        is_harmless = claim.relation is operator.eq or claim.excludes_only_small_sizes
    elif not (is_harmless := (file := asker()) == shapes.__file__) and not _is_an_operator(file):
        raise GraphBreak(NEEDED)
    if not is_harmless:
        unknowns_in(claim)[0].guesses.check(claim)


def _holds(relation: Relation, a: float, b: float, is_native: bool = False) -> bool:
    if relation is operator.ne:
        return not _holds(operator.eq, a, b, is_native)
    if not is_symbolic((a, b)):
        return relation(a, b)
    outcome = current().holds(relation, a, b)
    if (is_unknown(a) or is_unknown(b)) and current().proves(relation, a, b) is None:
        _rely_on(Claim(relation, a, b, outcome), is_native)
    return outcome


def _divisor(number: float) -> float:
    if not number:
        raise ZeroDivisionError("division by zero")
    return number


def _dividing(function: Method) -> Method:
    return lambda a, b: function(a, _divisor(b))


def _power(base: float, exponent: float) -> object:
    if isinstance(base, Size) and type(exponent) is int and 0 <= exponent <= _HIGHEST_POWER:
        return math.prod([base] * exponent)
    is_float = isinstance(base, float | Real) or isinstance(exponent, float | Real) or exponent < 0
    if is_float and base > 0:
        return formula(operator.pow, base, exponent)
    return pinned(base) ** pinned(exponent)


def _extreme(function: Method, on_ints: Method) -> Method:
    def apply(a: float, b: float) -> object:
        return on_ints(a, b) if isinstance(a, int | Size) and isinstance(b, int | Size) else function(a, b)

    return apply


_least, _largest = _extreme(min, expressions.minimum), _extreme(max, expressions.maximum)


class _Truth:
    """The node of a `torch.SymBool`. Nothing is guarded until it is asked."""

    def __init__(self, ask: Callable[[], bool], proof: bool | None = None) -> None:
        self._ask, self._proof = ask, proof

    def guard_bool(self, *_: object) -> bool:
        return self._ask() if self._proof is None else self._proof

    bool_ = expect_true = guard_size_oblivious = guard_or_false = guard_or_true = guard_bool

    def statically_known_true(self, *_: object) -> bool:
        return self._proof is True

    def sym_not(self) -> _Truth:
        return _Truth(lambda: not self.guard_bool(), None if self._proof is None else not self._proof)

    def sym_and(self, other: _Truth) -> _Truth:
        proofs = self._proof, other._proof
        proof = False if False in proofs else None if None in proofs else True
        return _Truth(lambda: self.guard_bool() and other.guard_bool(), proof)

    def sym_or(self, other: _Truth) -> _Truth:
        return self.sym_not().sym_and(other.sym_not()).sym_not()

    def sym_ite(self, chosen: _T, otherwise: _T) -> _T:
        return chosen if self.guard_bool() else otherwise

    def wrap_bool(self, value: bool) -> _Truth:
        return _Truth(lambda: value, value)

    def wrap_int(self, value: float) -> _Node:
        return _Node(value)

    wrap_float = wrap_int

    def is_bool(self) -> bool:
        return True

    def is_int(self) -> bool:
        return False

    has_hint = is_bool
    is_float = is_nested_int = is_constant = is_int

    def clone(self) -> _Truth:
        return self

    def str(self) -> str:
        return "a condition on sizes"


def _on_nodes(function: Method) -> Method:
    return lambda *nodes: _Node(function(*(node.number for node in nodes)))


def _test_of_nodes(relation: Relation) -> Method:
    def test(a: _Node, b: _Node) -> _Truth:
        sides = a.number, b.number
        proof = current().proves(relation, *sides) if is_symbolic(sides) else relation(*sides)
        return _Truth(partial(_holds, relation, *sides, is_native=True), proof)

    return test


def _test_of_layout(test: Callable[[TensorType], bool]) -> Method:
    def ask(_: _Node, sizes: Sequence[_Node], strides: Sequence[_Node]) -> _Truth:
        shape, steps = (tuple(cast(int, node.number) for node in each) for each in (sizes, strides))
        return _Truth(partial(test, TensorType(shape, torch.uint8, steps)))

    return ask


def _is_dense_image(rank: int) -> Method:
    return _test_of_layout(lambda x: len(x.shape) == rank and x.laid_out_as(image(x, None, True).strides))


class _Node:
    """What torch's C++ calls to compute with a number. It finds these methods by name."""

    def __init__(self, number: float) -> None:
        self._number, self._assumptions = number, expressions.state.assumptions

    @property
    def number(self) -> float:
        """One that outlives its trace, as the key of a cache does, has a value only if it was pinned."""
        own = self._assumptions
        number = self._number if own is None else own.resolved(self._number)
        if isinstance(number, Symbolic) and own is not expressions.state.assumptions:
            raise RuntimeError("This symbolic size was left behind by the tracing of a compiled function.")
        return number

    add, sub, mul, neg = (_on_nodes(getattr(operator, name)) for name in ("add", "sub", "mul", "neg"))
    floordiv = int_floordiv = _on_nodes(_dividing(operator.floordiv))
    truediv = int_truediv = float_truediv = _on_nodes(_dividing(operator.truediv))
    mod = _on_nodes(_dividing(operator.mod))
    pow = float_pow = pow_by_natural = _on_nodes(_power)
    sym_min, sym_max, sym_float = _on_nodes(_least), _on_nodes(_largest), _on_nodes(partial(formula, float))
    floor, ceil = (_on_nodes(partial(rounded, rounding)) for rounding in (math.floor, math.ceil))
    eq, lt, le, gt, ge = map(
        _test_of_nodes, (operator.eq, operator.lt, operator.le, operator.gt, operator.ge)
    )
    is_contiguous = _test_of_layout(lambda x: not x.numel or x.laid_out_as(dense_strides(x.shape)))
    is_channels_last_contiguous_2d, is_channels_last_contiguous_3d = map(_is_dense_image, (4, 5))
    is_channels_last_strides_2d = _test_of_layout(lambda x: len(x.shape) == 4 and is_channels_last(x))
    is_channels_last_strides_3d = _test_of_layout(lambda x: len(x.shape) == 5 and is_channels_last(x))
    is_non_overlapping_and_dense = _test_of_layout(lambda x: x.is_dense)
    wrap_int = wrap_float = _Truth.wrap_int
    wrap_bool, has_hint = _Truth.wrap_bool, _Truth.has_hint
    is_bool = is_nested_int = is_constant = _Truth.is_int

    def ne(self, other: _Node) -> _Truth:
        return cast(_Truth, self.eq(other)).sym_not()

    def is_int(self) -> bool:
        return isinstance(self.number, int | Size)

    def is_float(self) -> bool:
        return not self.is_int()

    def maybe_as_int(self) -> int | None:
        return number if type(number := self.number) is int else None

    def guard_int(self, *_: object) -> float:
        return pinned(self.number)

    int_ = guard_float = guard_int

    def clone(self) -> _Node:
        return self

    def str(self) -> str:
        return repr(self._assumptions.value(self._number) if self._assumptions else self._number)

    _graph_repr = str


def shown(thing: _T) -> _T:
    """With its symbolic numbers as traced code is to see them, through tuples, lists and dicts."""
    return map_symbolic(_shown, thing)


def _shown(number: object) -> object:
    if not (isinstance(number, Symbolic) and isinstance(number := current().resolved(number), Symbolic)):
        return number
    return (TracedInt if isinstance(number, Size) else TracedFloat)(_Node(cast(float, number)))


def number_of(value: _T) -> _T:
    """The inverse of `shown`, for one value."""
    number: _T = value.node.number if isinstance(value, _SYMBOLIC) else value
    return number


def numbers_in(thing: _T) -> _T:
    """The inverse of `shown`."""
    if isinstance(thing, tuple | list):
        make = getattr(thing, "_make", list if isinstance(thing, list) else tuple)
        return cast(_T, make(map(numbers_in, thing)))
    return (
        cast(_T, {k: numbers_in(v) for k, v in thing.items()})
        if isinstance(thing, dict)
        else number_of(thing)
    )


def plain(value: _T) -> _T:
    """A traced number as Python's own, which pins it; anything else as it is."""
    return pinned(number_of(value)) if isinstance(value, _SYMBOLIC) else value


def fixed_types(kinds: Sequence[TensorType]) -> list[TensorType]:
    """With their sizes pinned, for code that runs after the trace."""
    return [pinned(numbers_in(kind)) for kind in kinds]


def is_traced_number(value: object) -> bool:
    return isinstance(value, _SYMBOLIC)


def is_guessed(value: object) -> bool:
    """Whether it is a traced number that depends on the values of a tensor."""
    return isinstance(value, _Traced) and value.is_guessed


def _operator(function: Method, on_numbers: Method | None = None) -> tuple[Method, Method]:
    """An operator and its reflection. Without `on_numbers` it pins its operands."""

    def apply(a: object, b: object, other: object) -> object:
        if on_numbers and (type(other) in (bool, int, float) or isinstance(other, _SYMBOLIC)):
            return _shown(on_numbers(number_of(a), number_of(b)))
        is_number = isinstance(other, int | float | complex | np.generic | np.ndarray)
        return function(plain(a), plain(b)) if is_number else NotImplemented

    return lambda self, other: apply(self, other, other), lambda self, other: apply(other, self, other)


def _comparison(relation: Relation) -> Method:
    return _operator(relation, partial(_holds, relation))[0]


def _unary(function: Method) -> Method:
    return lambda self: _shown(function(number_of(self)))


def _pinning(function: Method) -> Method:
    return lambda self, *args, **kwargs: function(plain(self), *args, **kwargs)


def _text(function: Method) -> Method:
    """An operator shows a size only in an error, which eager mode will raise again."""
    pinning = _pinning(function)
    return lambda self, *spec: "?" if is_guessed(self) and _is_an_operator(asker()) else pinning(self, *spec)


class _Traced:
    __add__, __radd__ = _operator(operator.add, operator.add)
    __sub__, __rsub__ = _operator(operator.sub, operator.sub)
    __mul__, __rmul__ = _operator(operator.mul, operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv, _dividing(operator.truediv))
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv, _dividing(operator.floordiv))
    __mod__, __rmod__ = _operator(operator.mod, _dividing(operator.mod))
    __divmod__, __rdivmod__ = _operator(divmod, lambda a, b: (_shown(a // _divisor(b)), _shown(a % b)))
    __pow__, __rpow__ = _operator(operator.pow, _power)
    __and__, __rand__ = _operator(operator.and_)
    __or__, __ror__ = _operator(operator.or_)
    __xor__, __rxor__ = _operator(operator.xor)
    __lshift__, __rlshift__ = _operator(operator.lshift)
    __rshift__, __rrshift__ = _operator(operator.rshift)
    __sym_min__, __sym_max__ = _operator(min, _least)[0], _operator(max, _largest)[0]
    __eq__, __ne__, __lt__ = map(_comparison, (operator.eq, operator.ne, operator.lt))
    __le__, __gt__, __ge__ = map(_comparison, (operator.le, operator.gt, operator.ge))
    __neg__, __pos__, __abs__ = _unary(operator.neg), _unary(lambda n: n), _unary(abs)
    __bool__ = _unary(lambda n: _holds(operator.ne, n, 0))
    __floor__, __ceil__, __trunc__ = (
        _unary(partial(rounded, f)) for f in (math.floor, math.ceil, math.trunc)
    )
    __sym_float__ = _unary(lambda n: n if isinstance(n, Real) else formula(float, n))
    __int__, __float__, __complex__ = _pinning(int), _pinning(float), _pinning(complex)
    __str__, __repr__, __format__ = _text(str), _text(repr), _text(format)
    __hash__, __invert__, __array__ = _pinning(hash), _pinning(operator.invert), _pinning(np.array)

    @property
    def is_guessed(self) -> bool:
        return is_unknown(number_of(self))

    def __round__(self, ndigits: int | None = None) -> object:
        number = cast(float, self)
        return _shown(rounded(round, number_of(number))) if ndigits is None else round(plain(number), ndigits)

    def __array_ufunc__(self, function: np.ufunc, method: str, *args: object, **kwargs: object) -> object:
        return getattr(function, method)(*map(plain, args), **kwargs)

    def __getattr__(self, name: str) -> object:
        if not hasattr(self.__class__, name):
            raise AttributeError(f"'{self.__class__.__name__}' object has no attribute '{name}'")
        return getattr(plain(self), name)

    def __deepcopy__(self, memo: object = None) -> object:
        return self

    __copy__ = __deepcopy__

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[object]]:
        return self.__class__, (plain(self),)


class TracedInt(_Traced, torch.SymInt):
    #: So `isinstance` takes it for an int, while native code has to ask for `__index__`.
    __class__ = int  # type: ignore[assignment]
    __index__ = _pinning(operator.index)


class TracedFloat(_Traced, torch.SymFloat):
    __class__ = float  # type: ignore[assignment]
