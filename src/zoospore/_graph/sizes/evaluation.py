"""Generated Python that computes symbolic numbers from a call's values, and tests guards."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar, cast

from zoospore._graph.sizes.assumptions import ERRORS, Assumptions, Guard, Values, is_symbolic
from zoospore._graph.sizes.expressions import Size, Symbolic, Term, given, polynomial_text

_T = TypeVar("_T")
_INFIX: dict[object, str] = {
    operator.floordiv: "{} // {}",
    operator.getitem: "{}[{}]",
    operator.eq: "{} == {}",
    operator.ge: "{} >= {}",
}
_MOST_VERSIONS = 32


class Script:
    """Lines that read the tuple `values`. Only numbers and names of our own go into them."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, object] = {}
        self._names: dict[Symbolic, str] = {}

    def _refer(self, thing: object) -> str:
        self.scope[name := f"z{len(self.scope)}_"] = thing
        return name

    def _call(self, function: object, *args: object) -> str:
        texts = [*map(self.text, args)]
        return (
            _INFIX[function].format(*texts)
            if function in _INFIX
            else f"{self._refer(function)}({', '.join(texts)})"
        )

    def text(self, thing: object) -> str:
        """An expression for a number, or for tuples and lists of them. It adds the lines that it needs."""
        if type(thing) is int:
            return str(thing)
        if not is_symbolic(thing):
            return self._refer(thing)
        if isinstance(thing, tuple | list):
            items = "".join(f"{self.text(item)}, " for item in thing)
            maker = self._refer(type(thing)) if hasattr(thing, "_make") else ""
            return f"[{items}]" if isinstance(thing, list) else f"{maker}({items})"
        number = cast(Symbolic, thing)
        if number not in self._names:
            if isinstance(number, Size):
                source = polynomial_text(number, self.text)
            elif (term := cast(Term, number)).function is given:
                source = f"values[{term.args[0]!r}]"
            else:
                source = self._call(term.function, *term.args)
            self._names[number] = source if source.isidentifier() else f"z{len(self._names)}"
            self.lines += [] if source.isidentifier() else [f"{self._names[number]} = {source}"]
        return self._names[number]

    def function(
        self, result: str, on_error: str = "raise", parameters: str = "values"
    ) -> Callable[..., object]:
        body = [f"        {line}" for line in [*self.lines, f"return {result}"]]
        source = [f"def run({parameters}):", "    try:", *body, "    except ERRORS:", f"        {on_error}"]
        exec(compile("\n".join(source), "<zoospore sizes>", "exec"), scope := self.scope | {"ERRORS": ERRORS})
        return cast(Callable[..., object], scope.pop("run"))

    def require(self, guard: Guard, otherwise: str) -> None:
        test = self._call(guard.relation, guard.left, guard.right)
        self.lines.append(f"if {'not ' * guard.outcome}{test}: {otherwise}")


def evaluator(thing: _T) -> Callable[[Values | Mapping[int | str, float]], _T]:
    """Gives it with the numbers that it has for a call's values. Unknown sizes go by their names."""
    if not is_symbolic(thing):
        return lambda values: thing
    script = Script()
    return cast(Callable[..., _T], script.function(script.text(thing)))


def first_failure(guards: Iterable[Guard]) -> Callable[[Values], Guard | None]:
    """Gives the first of the guards that a call's values do not meet, if there is one."""
    script = Script()
    for at, guard in enumerate(listed := list(guards)):
        script.lines.append(f"at = {at}")
        script.require(guard, "return guards[at]")
    script.scope["guards"] = listed
    found = script.function("None", "return guards[at]") if listed else lambda values: None
    return cast(Callable[[Values], Guard | None], found)


class Versions(Generic[_T]):
    """What `make` gives for a call's values. It runs again if each earlier result has a guard that fails."""

    def __init__(self, make: Callable[[], _T], lineage: Sequence[Assumptions] = ()) -> None:
        self._make, self._lineage = make, lineage
        self._made: OrderedDict[Callable[[Values], Guard | None], _T] = OrderedDict()

    def at(self, values: Values) -> _T:
        for failure, made in reversed([*self._made.items()]):
            if failure(values) is None:
                return made
        with Assumptions(values, self._lineage).active() as assumptions:
            made = self._make()
        assumptions.memos.clear()
        self._made[first_failure(assumptions.guards)] = made
        if len(self._made) > _MOST_VERSIONS:
            self._made.popitem(last=False)
        return made
