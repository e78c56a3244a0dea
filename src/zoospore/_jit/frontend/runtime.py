"""The object that rewritten code calls. With no traced value involved, each method does what Python would."""

from __future__ import annotations

import inspect
import itertools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar, cast

from zoospore._core.holder import Holder
from zoospore._core.notices import is_user_frame, warn_once
from zoospore._core.staging import ANYTHING, GraphBreak
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir import operators as ops
from zoospore._jit import faults
from zoospore._jit.frontend import choices, draws, flow, numbers, policy, protocols, queries
from zoospore._jit.frontend.attributes import Attributes
from zoospore._jit.frontend.builtins import RuntimeRange, as_index
from zoospore._jit.frontend.calls import Calls
from zoospore._jit.frontend.deferral import Deferral
from zoospore._jit.frontend.exposure import Exposure
from zoospore._jit.frontend.forms import Conflict, MaybeUnbound, RuntimeChoice
from zoospore._jit.frontend.host_values import HostValue, as_number, computed, is_among, refuse
from zoospore._jit.frontend.items import Callables, Items
from zoospore._jit.frontend.locations import CONTAINERS, UNBOUND, Attribute, Global, Variable, variables_of
from zoospore._jit.frontend.numbers import RuntimeNumber
from zoospore._jit.frontend.protocols import Protocols
from zoospore._jit.frontend.session import Session, is_limitation
from zoospore._jit.frontend.survey import Survey
from zoospore._jit.frontend.text import RuntimeText, deferred
from zoospore._jit.tracing.guessing import operating
from zoospore._jit.tracing.symbols import is_guessed, is_traced_number, plain

_T = TypeVar("_T")
#: The outcome of a test: known, or left to the running graph.
Truth = bool | RuntimeNumber
Thunk = Callable[[], Any]

#: A loop whose test is a constant tensor is unrolled this far, since its counter may index Python lists.
_MOST_CONSTANT_ITERATIONS = 16
#: After a `break` on a tensor, up to this many iterations of a range are unrolled, each under a condition.
_MOST_GUARDED_ITERATIONS = 32
#: A loop that fills in a tensor of bools or ints is unrolled up to this many.
_MOST_FILLING_ITERATIONS = 48
_LONGEST_GUARDED_ITERATOR = 4096
_DEEPEST_REGIONS = 40
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_CONVERSIONS: dict[int, Callable[[object], object]] = {
    -1: lambda v: v,
    ord("s"): str,
    ord("r"): repr,
    ord("a"): ascii,
}


def _attribute_proxy(runtime: Runtime) -> type:
    class Proxy:
        """`indexed`: the attribute is only looked up in, so that a dict needs no guard as a whole."""

        __slots__ = ("target",)

        def __init__(self, owner: object, indexed: bool = False) -> None:
            slot.__set__(self, (owner, indexed))

        def __getattribute__(self, name: str) -> object:
            owner, indexed = slot.__get__(self)
            if isinstance(owner, RuntimeChoice):
                return choices.attribute(runtime.session, owner, name)
            return runtime.use(runtime.access.get(owner, name), indexed)

        def __setattr__(self, name: str, value: object) -> None:
            owner = slot.__get__(self)[0]
            old = inspect.getattr_static(owner, name, None) if isinstance(value, RuntimeChoice) else None
            if isinstance(old, Holder) and old._is_state:
                # A Cell's Parameter takes the value in.
                choices.call(runtime.session, runtime.access.set, owner, name, value)
            else:
                runtime.access.set(owner, name, value)

        def __delattr__(self, name: str) -> None:
            runtime.access.delete(slot.__get__(self)[0], name)

    slot = vars(Proxy)["target"]
    return Proxy


class _SizedRange(NamedTuple):
    """A range whose bounds may be symbolic sizes."""

    start: int
    stop: int
    step: int


class Runtime:
    ANYTHING = ANYTHING
    ERRORS = Exception
    SLICE = slice

    def __init__(self, session: Session) -> None:
        self.session, self._watcher = session, session.watcher
        self.access = Attributes(session)
        self.protocols = Protocols(self._watcher, self.access)
        self.survey = Survey(session) if session.terms and session.terms.surveying else None
        callee = Calls(self).callee
        self._deferral = session.terms and Deferral(self, session.terms, callee)
        self.callee: Callable[..., Callable[..., Any]] = self._deferral.callee if self._deferral else callee
        session.callee = self.callee
        session.rolled_range = lambda start, stop: RuntimeRange(as_index(start), as_index(stop), 1)
        session.settled = partial(choices.settled, session)
        session.scan = partial(flow.scan, session)
        self.attributes, self.items = _attribute_proxy(self), partial(Items, self)
        self.callables = partial(Callables, self)
        self.iterable = self.protocols.iterable
        self._tensor_tests = 0
        #: The bodies of the loops that could not become regions.
        self._unrolled: set[CodeType] = set()
        self._thrown: list[BaseException | None] = []

    # Names, attributes and items

    def use(self, value: object, indexed: bool = False) -> object:
        if isinstance(value, Conflict):
            raise GraphBreak(value.reason)
        if isinstance(value, MaybeUnbound):
            numbers.require(value.is_bound._data, "a variable is used that was not set on the path taken")
            value = value.value
        if not indexed:
            self._watcher.read(value)
        self._watcher.touch(value)
        return value

    def named(self, name: str, value: object, indexed: bool = False) -> object:
        """A variable's value. See `state_numbers` for what needs the name."""
        return self.use(value, indexed)

    def made(self, value: _T) -> _T:
        if isinstance(value, (*CONTAINERS, Iterator)):
            self._watcher.mark_fresh(value)
        return value

    def returned(self, value: object, indexed: bool = False) -> object:
        return self.made(value) if isinstance(value, Iterator) else self.use(value, indexed)

    def get_attribute(self, owner: object, name: str) -> object:
        return self.use(self.access.get(owner, name))

    def getter(self, function: object) -> Callable[[object], object] | None:
        """What an `attrgetter`, `itemgetter` or `methodcaller` does, with guards; None for anything else."""
        if not isinstance(function, operator.attrgetter | operator.itemgetter | operator.methodcaller):
            return None
        maker, keys = cast(tuple[object, tuple[Any, ...]], function.__reduce__())
        if isinstance(maker, partial):
            keys, kwargs = (*maker.args, *keys), maker.keywords
        else:
            kwargs = {}
        if not self._watcher.is_fresh(function):
            self._watcher.reach((keys, *kwargs.values()))
        if isinstance(function, operator.methodcaller):
            return lambda owner: self.callee(self.get_attribute(owner, keys[0]))(*keys[1:], **kwargs)

        def fetch(owner: object, key: Any) -> object:
            if isinstance(function, operator.itemgetter):
                return self.items(owner)[key]
            return reduce(self.get_attribute, key.split("."), owner)

        return lambda owner: tuple(fetch(owner, key) for key in keys) if keys[1:] else fetch(owner, keys[0])

    def ranking(self, key: object) -> Callable[[object], object]:
        """The `key` function of a sort."""
        return lambda item: self.compared(self.callee(key)(item))

    def mapping(self, value: object) -> object:
        """A dict with the entries of `value`, for `**`."""
        if type(value) is dict or not hasattr(type(value), "keys"):
            return value
        keys = self.iterable(self.callee(self.get_attribute(value, "keys"))())
        return self.made({key: self.items(value)[key] for key in keys})

    def unpacked(self, value: object, depth: int) -> object:
        """`value`, which is about to be assigned to targets that are nested `depth` deep."""
        self.protocols.operands(protocols.ITERATION[:3], value, depth=depth - 1)
        return value

    def first_items(self, items: object, count: int) -> object:
        """MindSpore's graphs drop the items that have no target, and published models rely on it."""
        if type(items) is not tuple or len(items) <= count or not is_user_frame(sys._getframe(1)):
            return items
        warn_once(
            f"A tuple of {len(items)} items is unpacked into {count} targets. Graph mode takes the first, as "
            "in MindSpore; eager mode raises ValueError."
        )
        return items[:count]

    def each_unpacked(self, iterable: Iterable[object], depth: int) -> object:
        return self.made(self.unpacked(item, depth) for item in iterable)

    def tested(self, value: object) -> object:
        """`value`, whose truth Python is about to ask for itself."""
        self.protocols.operands(protocols.TRUTH, value)
        return value

    def manager(self, value: object, depth: int) -> object:
        return self.protocols.manager(value, partial(self.unpacked, depth=depth))

    def imports(self, module: str, names: tuple[str, ...], level: int) -> None:
        """Comes before an import statement."""
        with queries.for_real(self.session):
            found = __import__(module, sys._getframe(1).f_globals, None, names, level)
        self._watcher.watch(Global(sys.modules, found.__name__))
        for name in names:
            self._watcher.watch(Attribute(found, name))

    def refuse(self, reason: str) -> None:
        raise GraphBreak(reason)

    def may_set_cells(self, closure: Thunk) -> None:
        for variable in variables_of(closure):
            self._watcher.will_write(variable)

    def owns_cells(self, closure: Thunk) -> None:
        for variable in variables_of(closure):
            self._watcher.mark_fresh(variable.owner)

    def may_set_globals(self, namespace: dict[str, object], *names: str) -> None:
        for name in names:
            self._watcher.will_write(Global(namespace, name))

    # Expressions

    def truth(self, value: object) -> Truth:
        if isinstance(value, RuntimeChoice):
            return choices.call(self.session, self.truth, value)
        if isinstance(value, HostValue):
            value = as_number(computed(bool, value))
        if is_guessed(value):
            return cast(Truth, numbers.compared(operator.ne, value, 0))
        if not isinstance(value, Holder):
            holds = self.protocols.truth(value)
            return holds if type(holds) is bool else self.truth(holds)
        self._tensor_tests += 1
        holds = numbers.from_tensor(value, bool, "bool()")
        known = draws.outcome(*self.session.recorder.values([value._data]))
        return holds if known is None else known

    def operate(self, name: str, *operands: object) -> object:
        """An operator of Python's, by its name in the `operator` module."""
        if any(isinstance(operand, RuntimeChoice) for operand in operands):
            return choices.call(self.session, self.operate, name, *operands)
        if self._deferral and (result := self._deferral.operate(name, operands)) is not NotImplemented:
            return result
        if (result := self.protocols.operator(name, operands)) is not NotImplemented:
            return result
        plain = name.removeprefix("i") if name not in ("invert", "index") else name
        methods, depth = [f"__{each}__" for each in (name, plain, f"r{plain}")], 0
        if plain in _COMPARISONS:
            if (result := numbers.compared(getattr(operator, plain), *operands)) is not None:
                return result
            methods, depth = [*protocols.COMPARISON], protocols.ALL_THE_WAY
        elif plain == "mod" and isinstance(operands[0], str | bytes):
            methods, depth = [*protocols.TEXT, *protocols.NUMBER], protocols.ALL_THE_WAY
        reached = self.protocols.operands(methods, *operands, depth=depth)
        if name == plain or not (reached or isinstance(operands[0], CONTAINERS)):
            run = getattr(operator, f"__{name}__")
            if isinstance(operands[0], Holder) or isinstance(operands[-1], Holder):
                return operating(self.session.recorder, run, *operands)
            return self.made(run(*operands))
        if isinstance(operands[0], list | deque) and name == "iadd":
            operands = operands[0], self.iterable(operands[1])
        with self._watcher.changing(reached or operands[:1]):
            return getattr(operator, f"__{name}__")(*operands)

    def negate(self, holds: Any) -> object:
        return holds ^ True

    def choose(self, holds: Truth, chosen: Thunk, otherwise: Thunk) -> object:
        if not isinstance(holds, RuntimeNumber):
            return chosen() if holds else otherwise()
        value = self._branch(holds, chosen, otherwise)
        if isinstance(value, Conflict):
            raise GraphBreak(f"an expression depends on a tensor condition: {value.reason}")
        return value

    def both(self, first: object, *rest: Thunk) -> object:
        return (
            self.choose(self.truth(first), lambda: self.both(rest[0](), *rest[1:]), lambda: first)
            if rest
            else first
        )

    def either(self, first: object, *rest: Thunk) -> object:
        return (
            self.choose(self.truth(first), lambda: first, lambda: self.either(rest[0](), *rest[1:]))
            if rest
            else first
        )

    def _identical(self, left: object, right: object) -> object:
        if any(isinstance(side, RuntimeNumber) for side in (left, right)) and numbers.kind_of(
            left
        ) is numbers.kind_of(right):
            return left == right
        if is_traced_number(left) or is_traced_number(right):
            return left.__class__ is right.__class__ and left == right
        if all(isinstance(side, HostValue | bool) for side in (left, right)) and is_among(left, right):
            refuse(left, right)
        if self.session.may_be_same(left, right):
            raise GraphBreak("'is' compares an argument with a Tensor from elsewhere")
        return left is right

    def _contains(self, item: object, container: Any) -> object:
        if isinstance(container, Holder) and isinstance(item, Holder | int | float):
            return self.truth(operator.eq(container, item).any())
        by_value = isinstance(container, list | tuple | range) or (
            isinstance(item, RuntimeNumber) and isinstance(container, set | frozenset | dict)
        )
        if by_value and (
            _depends_on_values(item)
            or (isinstance(container, list | tuple) and any(map(_depends_on_values, container)))
        ):
            return self.callee(any)(entry is item or self._matches(entry, item) for entry in container)
        return self.truth(self.protocols.contains(container, item))

    def _matches(self, entry: object, item: object) -> object:
        """`==` for `in`. Python refuses a tensor of many elements, which MindSpore's graphs compare whole."""
        if not any(
            isinstance(side, Tensor) and not is_guessed(side.size) and side.size != 1
            for side in (entry, item)
        ):
            return self.operate("eq", entry, item)
        is_alike = isinstance(entry, Tensor) and isinstance(item, Tensor) and entry.shape == item.shape
        return is_alike and cast(Tensor, self.operate("eq", entry, item)).all()

    def relate(self, relation: str, left: object, right: object) -> object:
        if relation in _COMPARISONS:
            return self.operate(relation, left, right)
        test = self._identical if relation.startswith("is") else self._contains
        result = choices.call(self.session, test, left, right)
        return self.negate(result) if "not" in relation else result

    def compare(self, left: object, link: tuple[str, Thunk], *links: tuple[str, Thunk]) -> object:
        result = self.relate(link[0], left, right := link[1]())
        return self.both(result, lambda: self.compare(right, *links)) if links else result

    def compared(self, value: object) -> object:
        """`value`, which Python is about to compare itself."""
        self.protocols.operands(protocols.COMPARISON, value, depth=protocols.ALL_THE_WAY)
        return value

    def formatted(self, value: object, conversion: int, spec: str | RuntimeText) -> str | RuntimeText:
        self.protocols.operands(protocols.TEXT, value, depth=protocols.ALL_THE_WAY)
        return deferred(lambda value, spec: format(_CONVERSIONS[conversion](value), spec), value, spec)

    def join(self, *parts: str | RuntimeText) -> str | RuntimeText:
        return deferred(lambda *texts: "".join(texts), *parts)

    # Statements

    def raising(self) -> None:
        self.session.raising = self._watcher.in_region

    def caught(self) -> None:
        """A handler must not take the tracer's troubles for the program's."""
        error, self.session.raising = sys.exception(), False
        if error is not None and (isinstance(error, GraphBreak) or faults.is_fault(error)):
            raise error
        if isinstance(error, RecursionError):
            raise GraphBreak("a recursion depends on the values of a tensor")
        if error is not None and is_limitation(error):
            raise GraphBreak(f"Python needs a value that depends on a tensor ({error})")

    def throw(self) -> int:
        """Keeps the exception that is being handled, and gives it a number."""
        self._thrown.append(sys.exception())
        return len(self._thrown)

    def throws(self) -> int:
        return len(self._thrown)

    def thrown_since(self, first: int) -> list[tuple[int, BaseException | None]]:
        return list(enumerate(self._thrown[first:], first + 1))

    def subject(self, value: object, *named: object) -> object:
        """`named` are the classes and values that the patterns mention."""
        value = plain(value)
        if isinstance(value, RuntimeNumber | RuntimeText | RuntimeChoice | HostValue):
            raise GraphBreak(
                "a match statement has class or sequence patterns for a value that depends on a tensor"
            )
        Exposure(self._watcher).of(whole=[value, *(thing for thing in named if not isinstance(thing, type))])
        return value

    def _branch(
        self,
        holds: RuntimeNumber,
        *arms: Thunk,
        variables: Sequence[Variable] = (),
        dead: tuple[str, ...] = (),
    ) -> object:
        if self._watcher.depth >= _DEEPEST_REGIONS:
            raise GraphBreak(
                f"tensor conditions are nested over {_DEEPEST_REGIONS} deep, as in a recursion on a tensor"
            )
        return flow.branch(self.session, holds, arms, variables, dead)

    def branch(
        self, holds: Truth, then: Thunk, otherwise: Thunk, closure: Thunk, dead: tuple[str, ...]
    ) -> None:
        if isinstance(holds, RuntimeNumber):
            self._branch(holds, then, otherwise, variables=variables_of(closure), dead=dead)
        else:
            (then if holds else otherwise)()

    def while_loop(self, test: Thunk, body: Thunk, closure: Thunk, stop: str | None) -> None:
        variables = variables_of(closure)
        self.repeat(test, body, variables, _flag(variables, stop))

    def repeat(
        self,
        test: Thunk,
        body: Thunk,
        variables: list[Variable],
        stopped: Thunk,
        unroll: bool = True,
        review: flow.Review | None = None,
    ) -> None:
        def go_on() -> object:
            if not isinstance(halt := stopped(), RuntimeNumber):
                return not halt and test()
            return self._branch(halt, lambda: False, test, variables=variables)

        def one_iteration() -> object:
            body()
            return go_on()

        constant_iterations, tests = 0, self._tensor_tests
        go = go_on()
        while go is True and unroll:
            constant_iterations += self._tensor_tests > tests
            if constant_iterations > _MOST_CONSTANT_ITERATIONS:
                break
            body()
            tests = self._tensor_tests
            go = go_on()
        if go is not False:
            flow.while_loop(self.session, go, one_iteration, variables, review)

    def counting(self, function: Callable[..., object], *args: object) -> object:
        """`function(*args)`, which a `for` statement takes, and which is spelt `range`."""
        if function is range and len(args) <= 3 and any(map(is_traced_number, args)):
            start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1][:3]
            if any(map(is_guessed, args)):
                args = tuple(map(numbers.at_run_time, args))
            elif all(isinstance(bound, int) for bound in args) and step:
                return _SizedRange(*cast(list[int], [start, stop, step]))
        return self.returned(self.callee(function)(*args))

    def _for_sizes(
        self, span: _SizedRange, body: Callable[[object], None], variables: list[Variable], stopped: Thunk
    ) -> range:
        """Runs the loop as a region if it can be one. Else gives what is left to unroll, which pins sizes."""
        start, stop, step = span
        if body.__code__ not in self._unrolled and (start < stop if step > 0 else start > stop):
            review = flow.carrying([variable for variable in variables if variable.get() is not UNBOUND])
            # A first iteration of its own binds the variables, and gives a sum that starts at 0 its type.
            body(start)
            if self._roll(_SizedRange(start := start + step, stop, step), body, variables, stopped, review):
                return range(0)
        return range(start, stop, step)

    def _for_many(self, span: range, body: Callable[[object], None], variables: list[Variable]) -> range:
        """Runs most of a long loop as a region, if it fills in a mask or indices. Gives what is left."""
        start = len(nodes := self.session.recorder.scope.builder.nodes)
        body(span[0])
        # What works on constants alone is computed now.
        if len(nodes) == start or body.__code__ in self._unrolled:
            return span[1:]
        middle = _SizedRange(span[1], span[-1], span.step)
        is_done = self._roll(middle, body, variables, lambda: False, flow.filling(variables, span[0]))
        return span[-1:] if is_done else span[1:]

    def _roll(
        self,
        span: _SizedRange,
        body: Callable[[object], None],
        variables: list[Variable],
        stopped: Thunk,
        review: flow.Review,
    ) -> bool:
        """Whether the loop could be made a region."""
        # Were the position known, tests of it would be guards, which hold for one iteration alone.
        position = RuntimeNumber(self.session.recorder.emit(ops.BARRIER, numbers.payload_of(span.start, int)))
        try:
            self.count(RuntimeRange(position, span.stop, span.step), body, variables, stopped, review)
        except GraphBreak:
            self._unrolled.add(body.__code__)
        return body.__code__ not in self._unrolled

    def _for_rows(self, stack: Tensor, body: Callable[[object], None], variables: list[Variable]) -> object:
        """The same for the rows of a tensor. Where their number depends on values, it cannot be unrolled."""
        if is_guessed(stack._data.shape[0]):
            flow.for_rows(self.session, stack, body, variables)
            return ()
        if body.__code__ in self._unrolled or not stack._data.shape[0]:
            return stack
        body(stack[0])
        rest = stack[1:]
        try:
            flow.for_rows(self.session, rest, body, variables)
            return ()
        except GraphBreak:
            self._unrolled.add(body.__code__)
        return rest

    def for_loop(
        self, iterable: Any, body: Callable[[object], None], closure: Thunk, stop: str | None
    ) -> None:
        variables = variables_of(closure)
        stopped = _flag(variables, stop)
        if isinstance(iterable, _SizedRange):
            iterable = self._for_sizes(iterable, body, variables, stopped)
        elif type(iterable) is range and iterable[_MOST_FILLING_ITERATIONS:] and stop is None:
            iterable = (
                self._for_many(iterable, body, variables)
                if policy.is_users(cast(FunctionType, body))
                else iterable
            )
        elif isinstance(iterable, Tensor) and iterable.ndim and is_traced_number(count := iterable.shape[0]):
            if stop is None:
                iterable = self._for_rows(iterable, body, variables)
            elif is_guessed(count):
                rows, each = self.items(iterable), body
                iterable, body = RuntimeRange(0, as_index(count), 1), lambda at: each(rows[at])
        if isinstance(iterable, RuntimeRange):
            return self.count(iterable, body, variables, stopped)
        iterator = iter(iterable := self.iterable(iterable))
        for done in itertools.count():
            if (halt := stopped()) is True:
                break
            if (
                halt is not False
                and isinstance(iterable, range)
                and len(rest := iterable[done:]) > _MOST_GUARDED_ITERATIONS
            ):
                return self.count(RuntimeRange(rest.start, rest.stop, rest.step), body, variables, stopped)
            if halt is not False and (iterator is iterable and done > _LONGEST_GUARDED_ITERATOR):
                raise GraphBreak("a long or endless iterator is left on a tensor condition")
            if (item := next(iterator, _END)) is _END:
                break
            if halt is False:
                body(item)
            else:
                self._branch(halt, lambda: None, lambda item=item: body(item), variables=variables)  # type: ignore[misc]
        return None

    def count(
        self,
        span: RuntimeRange,
        body: Callable[[object], None],
        variables: list[Variable],
        stopped: Thunk,
        review: flow.Review | None = None,
    ) -> None:
        """A loop over a range, as a region. See `flow.while_loop` for `review`."""
        position = span.start

        def test() -> object:
            if isinstance(span.step, RuntimeNumber):
                return ((span.step > 0) & (position < span.stop)) | ((span.step < 0) & (position > span.stop))
            return position < span.stop if span.step > 0 else position > span.stop

        def one_iteration() -> None:
            nonlocal position
            body(position)
            position = position + span.step

        self.repeat(
            test, one_iteration, [*variables, *variables_of(lambda: position)], stopped, False, review
        )


_END = object()


def _depends_on_values(value: object) -> bool:
    return isinstance(value, Holder) or is_guessed(value)


def _flag(variables: list[Variable], name: str | None) -> Thunk:
    return next((variable.get for variable in variables if variable.name == name), lambda: False)
