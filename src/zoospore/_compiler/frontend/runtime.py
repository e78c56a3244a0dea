"""The object that rewritten code calls. With no traced value involved, each method does what Python would."""

from __future__ import annotations

import ast
import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from types import FunctionType
from typing import Any

from zoospore._compiler.frontend import flow, forms, numbers, policy, slices
from zoospore._compiler.frontend.builtins import RuntimeRange, as_index
from zoospore._compiler.frontend.calls import Calls
from zoospore._compiler.frontend.forms import Conflict, MaybeUnbound
from zoospore._compiler.frontend.locations import CONTAINERS, Attribute, Global, Variable, variables_of
from zoospore._compiler.frontend.numbers import RuntimeNumber
from zoospore._compiler.frontend.session import Session, is_limitation
from zoospore._compiler.frontend.text import RuntimeText, deferred
from zoospore._compiler.frontend.watcher import IMMUTABLE
from zoospore._core.holder import Holder
from zoospore._core.staging import GraphBreak

Thunk = Callable[[], Any]

#: A loop whose test is a constant tensor is unrolled this far, since its counter may index Python lists.
_MOST_CONSTANT_ROUNDS = 16
#: After a `break` on a tensor, up to this many rounds of a range are unrolled, each under a condition.
_MOST_GUARDED_ROUNDS = 32
_LONGEST_GUARDED_ITERATOR = 4096
_DEEPEST_REGIONS = 40
_RELATIONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {
    -1: lambda v: v,
    ord("s"): str,
    ord("r"): repr,
    ord("a"): ascii,
}


def _attribute_proxy(runtime: Runtime) -> type:
    class Attributes:
        __slots__ = ("owner",)

        def __init__(self, owner: Any) -> None:
            slot.__set__(self, owner)

        def __getattribute__(self, name: str) -> Any:
            return runtime.get_attribute(slot.__get__(self), name)

        def __setattr__(self, name: str, value: Any) -> None:
            runtime.set_attribute(slot.__get__(self), name, value)

        def __delattr__(self, name: str) -> None:
            runtime.delete_attribute(slot.__get__(self), name)

    slot = vars(Attributes)["owner"]
    return Attributes


def _position(index: Any, count: int) -> Any:
    numbers.require(numbers.payload_of((index >= -count) & (index < count), bool), "an index is out of range")
    return index % max(count, 1)


class _Items:
    def __init__(self, runtime: Runtime, owner: Any) -> None:
        self._runtime, self._owner = runtime, owner

    def _method(self, name: str, native: Callable[..., Any]) -> Any:
        method = inspect.getattr_static(type(self._owner), name, None)
        return self._runtime.callee(method) if isinstance(method, FunctionType) else native

    def __getitem__(self, index: Any) -> Any:
        runtime, owner = self._runtime, self._owner
        if isinstance(owner, list | tuple) and isinstance(index, Holder):
            index = as_index(index)
            if isinstance(index, RuntimeNumber):
                return runtime.choose_item(owner, index)
        source, subscript = slices.in_two_steps(owner, index)
        item = self._method("__getitem__", operator.getitem)(source, subscript)
        parts = index if isinstance(index, tuple) else (index,)
        if source is not owner or (
            isinstance(owner, Holder) and any(isinstance(p, RuntimeNumber) for p in parts)
        ):
            # With a real int, eager mode gives a view; the graph gives a copy.
            lift = runtime.session.recorder.lift
            lift(item._data).memory.may_view(lift(owner._data).memory)
        return (
            runtime.made(item) if isinstance(index, slice) and isinstance(owner, list) else runtime.use(item)
        )

    def __setitem__(self, index: Any, value: Any) -> None:
        owner = self._owner
        if (
            type(owner) is list
            and isinstance(index, Holder)
            and isinstance(index := as_index(index), RuntimeNumber)
        ):
            position, session = _position(index, len(owner)), self._runtime.session
            owner[:] = [flow.pick(session, position == at, value, old) for at, old in enumerate(owner)]
        else:
            self._method("__setitem__", operator.setitem)(*slices.in_two_steps(owner, index), value)

    def __delitem__(self, index: Any) -> None:
        del self._owner[index]


class Runtime:
    ANYTHING = forms.ANYTHING
    ERRORS = Exception

    def __init__(self, session: Session) -> None:
        self.session, self._watcher = session, session.watcher
        self.callee = session.callee = Calls(self).callee
        session.rolled_range = lambda start, stop: RuntimeRange(as_index(start), as_index(stop), 1)
        session.scan = partial(flow.scan, session)
        self.attributes = _attribute_proxy(self)
        self._tensor_tests = 0
        self._thrown: list[BaseException | None] = []

    # Names, attributes and items

    def use(self, value: Any) -> Any:
        if isinstance(value, Conflict):
            raise GraphBreak(value.reason)
        if isinstance(value, MaybeUnbound):
            numbers.require(value.is_bound._data, "a variable is used that was not set on the path taken")
            value = value.value
        if self._watcher.in_region:
            self._watcher.touch(value)
        return value

    def made(self, value: Any) -> Any:
        if isinstance(value, (*CONTAINERS, Iterator)):
            self._watcher.mark_fresh(value)
        return value

    def returned(self, value: Any) -> Any:
        return self.made(value) if isinstance(value, Iterator) else self.use(value)

    def _needs_guard(self, owner: Any, name: str) -> bool:
        if isinstance(owner, Holder):
            return self.session.is_outside(owner) and (name == "_hooks" or not hasattr(type(owner), name))
        return not isinstance(owner, (*IMMUTABLE, tuple, super, RuntimeText)) and policy.has_state(owner)

    def get_attribute(self, owner: Any, name: str) -> Any:
        if self._needs_guard(owner, name):
            member = inspect.getattr_static(type(owner), name, None)
            if isinstance(member, property) and member.fget is not None:
                return self.callee(member.fget)(owner)
            if not isinstance(member, cached_property):
                self._watcher.watch(Attribute(owner, name))
            else:
                self._watcher.will_write(Global(vars(owner), name))
                if name not in vars(owner):
                    vars(owner)[name] = self.callee(member.func)(owner)
        return self.use(getattr(owner, name))

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        member = inspect.getattr_static(type(owner), name, None)
        if isinstance(member, property) and member.fset is not None:
            self.callee(member.fset)(owner, value)
            return
        if not isinstance(owner, Holder) or self.session.is_outside(owner):
            # Assigning to a Cell's Parameter keeps the Parameter, so there the old value matters.
            keeps = (
                getattr(getattr(owner, name, None), "_is_state", False)
                if isinstance(value, Holder | int | float)
                else False
            )
            self._watcher.will_write(Attribute(owner, name), surely=keeps is not True)
        setattr(owner, name, value)

    def delete_attribute(self, owner: Any, name: str) -> None:
        self._watcher.will_write(Attribute(owner, name))
        delattr(owner, name)

    def items(self, owner: Any) -> _Items:
        return _Items(self, owner)

    def choose_item(self, sequence: Any, index: Any) -> Any:
        chosen, position = sequence[0], _position(index, len(sequence))
        for at in range(1, len(sequence)):
            chosen = flow.pick(self.session, position == at, sequence[at], chosen)
        return chosen

    def may_set_cells(self, closure: Any) -> None:
        for variable in variables_of(closure):
            self._watcher.will_write(variable)

    def owns_cells(self, closure: Any) -> None:
        for variable in variables_of(closure):
            self._watcher.mark_fresh(variable.owner)

    def may_set_globals(self, namespace: dict[str, Any], *names: str) -> None:
        for name in names:
            self._watcher.will_write(Global(namespace, name))

    # Expressions

    def truth(self, value: Any) -> Any:
        if not isinstance(value, Holder):
            return bool(value)
        self._tensor_tests += 1
        return numbers.from_tensor(value, bool, "bool()")

    def negate(self, holds: Any) -> Any:
        return holds ^ True

    def choose(self, holds: Any, chosen: Thunk, otherwise: Thunk) -> Any:
        if not isinstance(holds, RuntimeNumber):
            return chosen() if holds else otherwise()
        value = self._branch(holds, chosen, otherwise)
        if isinstance(value, Conflict):
            raise GraphBreak(f"an expression depends on a tensor condition: {value.reason}")
        return value

    def both(self, first: Any, *rest: Thunk) -> Any:
        return (
            self.choose(self.truth(first), lambda: self.both(rest[0](), *rest[1:]), lambda: first)
            if rest
            else first
        )

    def either(self, first: Any, *rest: Thunk) -> Any:
        return (
            self.choose(self.truth(first), lambda: first, lambda: self.either(rest[0](), *rest[1:]))
            if rest
            else first
        )

    def _identical(self, left: Any, right: Any) -> Any:
        if any(isinstance(side, RuntimeNumber) for side in (left, right)) and numbers.kind_of(
            left
        ) is numbers.kind_of(right):
            return left == right
        return left is right

    def _contains(self, item: Any, container: Any) -> Any:
        if isinstance(container, Holder) and isinstance(item, Holder | int | float):
            return self.truth(operator.eq(container, item).any())
        by_value = isinstance(container, list | tuple | range) or (
            isinstance(item, RuntimeNumber) and isinstance(container, set | frozenset | dict)
        )
        if by_value and (
            isinstance(item, Holder)
            or (isinstance(container, list | tuple) and any(isinstance(v, Holder) for v in container))
        ):
            return self.callee(any)(entry is item or entry == item for entry in container)
        return item in container

    def compare(self, left: Any, link: tuple[str, Thunk], *links: tuple[str, Thunk]) -> Any:
        relation, right = getattr(ast, link[0]), link[1]()
        if relation in _RELATIONS:
            result = _RELATIONS[relation](left, right)
        else:
            result = (self._identical if relation in (ast.Is, ast.IsNot) else self._contains)(left, right)
            result = self.negate(result) if relation in (ast.IsNot, ast.NotIn) else result
        return self.both(result, lambda: self.compare(right, *links)) if links else result

    def formatted(self, value: Any, conversion: int, spec: Any) -> Any:
        return deferred(lambda value, spec: format(_CONVERSIONS[conversion](value), spec), value, spec)

    def join(self, *parts: Any) -> Any:
        return deferred(lambda *texts: "".join(texts), *parts)

    # Statements

    def raising(self) -> None:
        self.session.raising = self._watcher.in_region

    def caught(self) -> None:
        """A handler must not take the tracer's troubles for the program's."""
        error, self.session.raising = sys.exception(), False
        if isinstance(error, GraphBreak):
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

    def subject(self, value: Any) -> Any:
        if isinstance(value, RuntimeNumber | RuntimeText):
            raise GraphBreak(
                "a match statement has class or sequence patterns for a value that depends on a tensor"
            )
        return value

    def _branch(self, holds: RuntimeNumber, *arms: Thunk, variables: Any = (), dead: Any = ()) -> Any:
        if self._watcher.depth >= _DEEPEST_REGIONS:
            raise GraphBreak(
                f"tensor conditions are nested over {_DEEPEST_REGIONS} deep, as in a recursion on a tensor"
            )
        return flow.branch(self.session, holds, arms, variables, dead)

    def branch(self, holds: Any, then: Thunk, otherwise: Thunk, closure: Any, dead: tuple[str, ...]) -> None:
        if isinstance(holds, RuntimeNumber):
            self._branch(holds, then, otherwise, variables=variables_of(closure), dead=dead)
        else:
            (then if holds else otherwise)()

    def while_loop(self, test: Thunk, body: Thunk, closure: Any, stop: str | None) -> None:
        variables = variables_of(closure)
        self.repeat(test, body, variables, _flag(variables, stop))

    def repeat(
        self, test: Thunk, body: Thunk, variables: list[Variable], stopped: Thunk, unroll: bool = True
    ) -> None:
        def go_on() -> Any:
            if not isinstance(halt := stopped(), RuntimeNumber):
                return not halt and test()
            return self._branch(halt, lambda: False, test, variables=variables)

        def one_round() -> Any:
            body()
            return go_on()

        constant_rounds, tests = 0, self._tensor_tests
        go = go_on()
        while go is True and unroll:
            constant_rounds += self._tensor_tests > tests
            if constant_rounds > _MOST_CONSTANT_ROUNDS:
                break
            body()
            tests = self._tensor_tests
            go = go_on()
        if go is not False:
            flow.while_loop(self.session, go, one_round, variables)

    def for_loop(self, iterable: Any, body: Callable[[Any], None], closure: Any, stop: str | None) -> None:
        variables = variables_of(closure)
        stopped = _flag(variables, stop)
        if isinstance(iterable, RuntimeRange):
            return self.count(iterable, body, variables, stopped)
        iterator = iter(iterable)
        for done in itertools.count():
            if (halt := stopped()) is True:
                break
            if (
                halt is not False
                and isinstance(iterable, range)
                and len(rest := iterable[done:]) > _MOST_GUARDED_ROUNDS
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
        self, span: RuntimeRange, body: Callable[[Any], None], variables: list[Variable], stopped: Thunk
    ) -> None:
        """A loop over a range, as a region."""
        position = span.start

        def test() -> Any:
            if isinstance(span.step, RuntimeNumber):
                return ((span.step > 0) & (position < span.stop)) | ((span.step < 0) & (position > span.stop))
            return position < span.stop if span.step > 0 else position > span.stop

        def one_round() -> None:
            nonlocal position
            body(position)
            position = position + span.step

        self.repeat(test, one_round, [*variables, *variables_of(lambda: position)], stopped, unroll=False)


_END = object()


def _flag(variables: list[Variable], name: str | None) -> Thunk:
    return next((variable.get for variable in variables if variable.name == name), lambda: False)
