"""A size is an int or a `Size`: a polynomial in symbols, floor divisions, minima and maxima.

Expressions are interned, so equal forms are one object. A `Size` can go wherever an int goes. Comparing it,
or turning it into an int, asks the current `Assumptions`, which answer by its hint and record a guard.
"""

from __future__ import annotations

import itertools
import math
import operator
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self, TypeVar, cast
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from zoospore._graph.sizes.assumptions import Assumptions
    from zoospore._graph.sizes.unknowns import Guesses

_N = TypeVar("_N", int, float)
Function = Callable[..., float]
Relation = Callable[[float, float], bool]
#: Atoms in the order of their making. The empty one is the constant term's.
Monomial = tuple["Atom", ...]
Terms = Mapping[Monomial, int]
_serials = itertools.count()
_interned: WeakValueDictionary[Hashable, Symbolic] = WeakValueDictionary()
#: Bounds look through this many levels of atoms, and no more atoms than this in one polynomial.
_DEEPEST, _MOST_RELAXED = 8, 4
#: How many times the threshold a size may grow to, in code that took it for small.
_SLACK = 4
_remembered = lru_cache(maxsize=2**14, typed=True)


class _State(threading.local):
    assumptions: Assumptions | None = None


state = _State()


def current() -> Assumptions:
    assert state.assumptions is not None, "a symbolic size is needed where no call gives it a value"
    return state.assumptions


def given(position: int, least: float) -> float:
    """Stands for the function of a symbol: the call's value at this position, which is at least `least`."""
    raise AssertionError("a symbol has no value but a call's")


class Symbolic:
    """What depends on a call's symbols."""

    __hash__ = object.__hash__

    @property
    def parts(self) -> Iterator[Symbolic]:
        """What it is made of directly."""
        raise NotImplementedError

    @cached_property
    def closure(self) -> frozenset[Symbolic]:
        """All that it is made of."""
        return frozenset[Symbolic]().union(*({part} | part.closure for part in self.parts))

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        """Those that it is or is made of, the oldest first."""
        return tuple(sorted((part for part in {self, *self.closure} if type(part) is Unknown), key=_serial))


class Term(Symbolic):
    """`function(*args)`, where some of the arguments are symbolic."""

    def __init__(self, function: Function, args: tuple[object, ...]) -> None:
        self.function, self.serial = function, next(_serials)
        #: Ints and sizes for an `Atom`, which does all the arithmetic on them.
        self.args = cast(tuple[int, ...], args)

    @classmethod
    def of(cls, function: Function, *args: object) -> Self:
        key: tuple[object, ...] = (
            cls,
            function,
            *(id(a) if isinstance(a, Symbolic) else repr(a) for a in args),
        )
        return cast(Self, _interned.setdefault(key, cls(function, args)))

    @property
    def parts(self) -> Iterator[Symbolic]:
        return (argument for argument in self.args if isinstance(argument, Symbolic))

    def __repr__(self) -> str:
        if self.function is given:
            return f"{'s' * (type(self.args[0]) is int)}{self.args[0]}"
        if self.function is operator.floordiv:
            texts = (f"{a!r}" if repr(a).isalnum() else f"({a!r})" for a in self.args)
            return f"({' // '.join(texts)})"
        return f"{getattr(self.function, '__name__', 'computed')}({', '.join(map(repr, self.args))})"


class Atom(Term):
    """An int that no polynomial expresses."""

    @cached_property
    def depth(self) -> int:
        return max(
            (atom.depth + 1 for part in self.parts for atom in part.parts if isinstance(atom, Atom)),
            default=0,
        )

    @cached_property
    def bounds(self) -> tuple[float, float]:
        if self.function is given:
            return self.args[1], math.inf
        if self.function is min or self.function is max:
            return self.function(map(lowest, self.args)), self.function(map(highest, self.args))
        if self.function is operator.floordiv:
            top, divisor = self.args
            if type(divisor) is int:
                low, high = (b if math.isinf(b) else b // divisor for b in (lowest(top), highest(top)))
                return low, high
            if lowest(top) >= 0 <= lowest(divisor):
                return 0, highest(top)
        return 0 if self.function is operator.getitem else -math.inf, math.inf


class Unknown(Atom):
    """A symbol whose value a node of the graph finds. It has a name for a position. See `unknowns`."""

    guesses: Guesses


def _of_terms(terms: Terms) -> int:
    kept = {monomial: factor for monomial, factor in terms.items() if factor}
    if not any(kept):
        return kept.get((), 0)
    key = frozenset(kept.items())
    return cast(int, _interned.setdefault(key, Size(kept)))


def terms_of(size: int) -> Terms:
    return size.terms if isinstance(size, Size) else {(): int(size)}


def of_atom(atom: Atom) -> int:
    return _of_terms({(atom,): 1})


def symbol(position: int, least: int) -> int:
    return of_atom(Atom.of(given, position, least))


@_remembered
def _sum(a: int, b: int, sign: int) -> int:
    terms = dict(terms_of(a))
    for monomial, factor in terms_of(b).items():
        terms[monomial] = terms.get(monomial, 0) + sign * factor
    return _of_terms(terms)


def _serial(atom: Atom) -> int:
    return atom.serial


@_remembered
def _product(a: int, b: int) -> int:
    terms: dict[Monomial, int] = {}
    for (left, m), (right, n) in itertools.product(terms_of(a).items(), terms_of(b).items()):
        monomial = tuple(sorted(left + right, key=_serial))
        terms[monomial] = terms.get(monomial, 0) + m * n
    return _of_terms(terms)


def _leading(size: int) -> tuple[Monomial, int]:
    return max(terms_of(size).items(), key=lambda term: (len(term[0]), [*map(_serial, term[0])][::-1]))


def exact_quotient(a: int, b: int) -> int | None:
    """None unless `b` divides `a` as a polynomial."""
    quotient, (divisor, factor) = 0, _leading(b)
    while isinstance(a, Size) or a:
        monomial, leading = _leading(a)
        if leading % factor or any(monomial.count(atom) < divisor.count(atom) for atom in divisor):
            return None
        rest = list(monomial)
        for atom in divisor:
            rest.remove(atom)
        part = _of_terms({tuple(rest): leading // factor})
        quotient, a = quotient + part, a - part * b
    return quotient


def _over_constant(a: Size, b: int) -> int:
    whole = {m: factor // b for m, factor in a.terms.items() if not m or factor % b == 0}
    rest = a - _of_terms(whole) * b
    if not isinstance(rest, Size):
        return _of_terms(whole)
    varying = {monomial: factor for monomial, factor in rest.terms.items() if monomial}
    (first, *others), factor = next(iter(varying.items()))
    if max(varying.values()) < 0:
        # So `-(-n // 2)` and `(n + 1) // 2` are one form.
        part = -((b - 1 - rest) // b)
    elif (common := math.gcd(b, *varying.values())) > 1:
        part = (rest // common) // (b // common)
    elif len(varying) == 1 == factor and not others and _is_quotient(first):
        part = (first.args[0] + rest.terms.get((), 0) * first.args[1]) // (first.args[1] * b)
    else:
        low, high = (atom := Atom.of(operator.floordiv, rest, b)).bounds
        part = int(low) if low == high else of_atom(atom)
    return _of_terms(whole) + part


def _is_quotient(atom: Atom) -> bool:
    return atom.function is operator.floordiv and type(atom.args[1]) is int


@_remembered
def _quotient(a: int, b: int) -> int:
    if isinstance(b, Size):
        exact = exact_quotient(a, b)
        return of_atom(Atom.of(operator.floordiv, a, b)) if exact is None else exact
    return (-a) // -b if b < 0 else _over_constant(cast(Size, a), b)


def _shifted_lowest(size: Size) -> float:
    """With each atom counted from its least value, a term that has a positive factor only adds."""
    terms: dict[Monomial, float] = {}
    for monomial, factor in size.terms.items():
        if len(monomial) == 1 and factor < 0 and not math.isinf(high := monomial[0].bounds[1]):
            terms[()] = terms.get((), 0) + factor * high
            continue
        if any(atom.bounds[0] == -math.inf for atom in monomial):
            return -math.inf
        for kept in itertools.product((False, True), repeat=len(monomial)):
            key = tuple(itertools.compress(monomial, kept))
            floors = (atom.bounds[0] for atom, keep in zip(monomial, kept, strict=True) if not keep)
            terms[key] = terms.get(key, 0) + factor * math.prod(floors)
    return terms.get((), 0) if all(factor >= 0 for key, factor in terms.items() if key) else -math.inf


def _relaxed_lowest(size: Size) -> float:
    """With one division, minimum or maximum replaced by what bounds it."""
    alone = [m[0] for m in size.terms if len(m) == 1 and (m[0].function in (min, max) or _is_quotient(m[0]))]
    if not 0 < len(alone) <= _MOST_RELAXED or (atom := max(alone, key=_serial)).depth > _DEEPEST:
        return -math.inf
    factor = size.terms[(atom,)]
    rest = size - factor * of_atom(atom)
    if _is_quotient(atom):
        top, divisor = atom.args
        low = lowest(rest * divisor + factor * top - max(factor, 0) * (divisor - 1))
        return low if math.isinf(low) else -(-low // divisor)
    options = [lowest(rest + factor * argument) for argument in atom.args]
    return min(options) if (factor > 0) == (atom.function is min) else max(options)


def lowest(size: int) -> float:
    """A bound that holds for all values of the symbols."""
    return size.lowest if isinstance(size, Size) else size


def highest(size: int) -> float:
    return -lowest(-size)


def minimum(a: int, b: int) -> int:
    """`min`, without a guard."""
    if lowest(b - a) >= 0:
        return a
    return b if lowest(a - b) >= 0 else of_atom(Atom.of(min, a, b))


def maximum(a: int, b: int) -> int:
    """`max`, without a guard."""
    if lowest(a - b) >= 0:
        return a
    return b if lowest(b - a) >= 0 else of_atom(Atom.of(max, a, b))


def formula(function: Function, *args: float) -> float:
    """The float `function(*args)`, which is computed on each call if an argument is symbolic."""
    return Real.of(function, *args) if any(isinstance(a, Symbolic) for a in args) else float(function(*args))


def rounded(rounding: Callable[[float], int], number: float) -> int:
    """`math.floor`, `math.ceil`, `math.trunc` or `round` of a number."""
    if not isinstance(number, Real):
        return cast(int, number) if isinstance(number, Size) else rounding(number)
    if number.function is float:
        return number.args[0]
    if number.function is operator.truediv and all(isinstance(a, int | Size) for a in number.args):
        top, divisor = number.args
        if rounding is math.floor or (rounding is math.trunc and lowest(top) >= 0 <= lowest(divisor)):
            return top // divisor
        if rounding is math.ceil:
            return -(-top // divisor)
    return of_atom(Atom.of(rounding, number))


def computed(function: Callable[..., tuple[int, ...]], count: int, *args: float) -> list[int]:
    """The `count` results of a Python function, which is called for each call's sizes.

    Comparisons take it that none is negative.
    """
    if not any(isinstance(argument, Symbolic) for argument in args):
        return [*function(*args)]
    results = Term.of(cast(Function, function), *args)
    return [of_atom(Atom.of(operator.getitem, results, at)) for at in range(count)]


def decided(function: Callable[..., int], *args: int) -> int:
    """A choice among a few cases that is too costly to get wrong, and so is guarded."""
    return operator.index(computed(lambda *sizes: (int(function(*sizes)),), 1, *args)[0])


def _arithmetic(function: Function, on_ints: Function | None = None) -> tuple[Function, Function]:
    """An operator and its reflection."""

    def apply(a: float, b: float) -> float:
        if on_ints and isinstance(a, int | Size) and isinstance(b, int | Size):
            return on_ints(a, b)
        is_known = isinstance(a, _OPERANDS) and isinstance(b, _OPERANDS)
        return Real.of(function, a, b) if is_known else cast(float, NotImplemented)

    return apply, lambda a, b: apply(b, a)


def _comparison(relation: Relation) -> Callable[..., bool]:
    def compare(a: float, b: float) -> bool:
        return current().holds(relation, a, b) if isinstance(b, _OPERANDS) else cast(bool, NotImplemented)

    return compare


class _Numeric(Symbolic):
    __add__, __radd__ = _arithmetic(operator.add, lambda a, b: _sum(a, b, 1))
    __sub__, __rsub__ = _arithmetic(operator.sub, lambda a, b: _sum(a, b, -1))
    __mul__, __rmul__ = _arithmetic(operator.mul, _product)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, _quotient)
    __mod__, __rmod__ = _arithmetic(operator.mod, lambda a, b: a - b * (a // b))
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        if self is other or state.assumptions is None or not isinstance(other, _OPERANDS):
            return self is other
        return state.assumptions.are_equal(cast(float, self), other)

    def __bool__(self) -> bool:
        return not current().holds(operator.eq, cast(float, self), 0)

    def __float__(self) -> float:
        return float(current().pin(cast(float, self)))

    def __format__(self, spec: str) -> str:
        """Generated code gets the number. `repr` gives the expression."""
        return format(current().pin(cast(float, self)), spec)


# To the type checker they are numbers, so that a shape is a tuple of ints. Native code must not take them for
# numbers: it would read them without a guard.
if TYPE_CHECKING:

    class _Int(int, _Numeric): ...

    class _Float(float, _Numeric): ...

else:
    _Int = _Float = _Numeric


class Size(_Int):
    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @property
    def parts(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    @cached_property
    def lowest(self) -> float:
        return max(_shifted_lowest(self), _relaxed_lowest(self))

    def __neg__(self) -> int:
        return _sum(0, self, -1)

    def __abs__(self) -> int:
        return maximum(self, -self)

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __index__(self) -> int:
        return current().pin(cast(int, self))

    def __repr__(self) -> str:
        return polynomial_text(self, repr)


class Real(_Float, Term):
    """A Python float, such as `1 / size`."""

    def __neg__(self) -> float:
        return Real.of(operator.neg, self)

    def __abs__(self) -> float:
        return Real.of(abs, self)


_OPERANDS = (int, float, Size, Real)


def polynomial_text(size: Size, name: Callable[[Atom], str]) -> str:
    """As Python."""
    text = ""
    for monomial in sorted(size.terms, key=lambda m: (size.terms[m] < 0, -len(m), [*map(_serial, m)])):
        factor = size.terms[monomial]
        factors = [*([str(abs(factor))] if abs(factor) != 1 or not monomial else []), *map(name, monomial)]
        text += f" {'-' if factor < 0 else '+'} {'*'.join(factors)}"
    return text[3:] if text[1] == "+" else f"-{text[3:]}"


def hint(number: _N) -> _N:
    """Its value in the call that is being compiled, with no guard: for choices that only affect speed."""
    return current().value(number) if isinstance(number, Symbolic) else number


def is_large(size: int, threshold: int) -> bool:
    """`hint(size) >= threshold`, for a choice that is costly at far larger sizes: those are guarded."""
    return hint(size) >= threshold or not size < _SLACK * threshold


def is_surely(a: int, b: int) -> bool:
    """Whether the two are equal in every call. Nothing is guarded."""
    return a is b if isinstance(a, Symbolic) or isinstance(b, Symbolic) else a == b
