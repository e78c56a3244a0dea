"""Turns what a trace read into one quick function that says whether it all still holds."""

import keyword
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

from zoospore._core.holder import Holder
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.locations import UNBOUND, Attribute, Global, Location, Variable, same


def _has_tensor(value: Any) -> bool:
    return type(value) is Tensor or (isinstance(value, tuple) and any(map(_has_tensor, value)))


class Guard:
    """A Parameter has to be the same object. A plain Tensor may be another each time, fetched from its place.

    `check()` gives the holders that `index` numbered, or None if the graph no longer applies.
    """

    def __init__(self, reads: dict[Location, Any]) -> None:
        self._scope: dict[str, Any] = {"same": same, "Tensor": Tensor}
        self._tests: list[str] = []
        self._holders: list[str] = []
        self._positions: dict[int, int] = {}
        self._pinned = {id(location.owner) for location in reads}
        for location, value in reads.items():
            self._expect(self._expression(location, value), value)

    def _refer(self, thing: Any) -> str:
        name = f"k{len(self._scope)}"
        self._scope[name] = thing
        return name

    def _expression(self, location: Location, value: Any) -> str:
        name = location.name
        if value is not UNBOUND:
            if (
                type(location) is Attribute
                and name.isascii()
                and name.isidentifier()
                and not keyword.iskeyword(name)
            ):
                return f"{self._refer(location.owner)}.{name}"
            if isinstance(location, Variable):
                return f"{self._refer(location.owner)}.cell_contents"
            if isinstance(location, Global):
                return f"{self._refer(location.owner)}[{self._refer(name)}]"
        if isinstance(location, Global):
            return f"{self._refer(location.owner)}.get({self._refer(name)}, {self._refer(UNBOUND)})"
        return f"{self._refer(location.get)}()"

    def _expect(self, expression: str, value: Any) -> None:
        local = f"t{len(self._tests)}"
        if type(value) is Tensor and id(value) in self._positions:
            test = f"{expression} is {self._holders[self._positions[id(value)]]}"
        elif type(value) is Tensor and id(value) not in self._pinned:
            test = f"type({local} := {expression}) is Tensor"
            self._positions[id(value)] = len(self._holders)
            self._holders.append(local)
        elif isinstance(value, tuple) and _has_tensor(value):
            kind = self._refer(type(value))
            self._tests.append(f"type({local} := {expression}) is {kind} and len({local}) == {len(value)}")
            for at, item in enumerate(value):
                self._expect(f"{local}[{at}]", item)
            return
        elif isinstance(value, MethodType):
            test = f"{self._refer(value)} == {expression}"
        elif value is None or isinstance(value, bool | ModuleType | type | FunctionType | Holder):
            test = f"{expression} is {self._refer(value)}"
        else:
            known = self._refer(value)
            test = f"(({local} := {expression}) is {known} or same({local}, {known}))"
        self._tests.append(test)

    def index(self, holder: Holder) -> int:
        if id(holder) not in self._positions:
            self._positions[id(holder)] = len(self._holders)
            self._holders.append(self._refer(holder))
        return self._positions[id(holder)]

    def compile(self) -> Callable[[], list[Holder] | None]:
        lines = [
            "def check():",
            "    try:",
            *(f"        if not ({test}): return None" for test in self._tests),
            f"        return [{', '.join(self._holders)}]",
            "    except (AttributeError, KeyError, ValueError):",
            "        return None",
        ]
        exec(compile("\n".join(lines), "<zoospore guard>", "exec"), self._scope)
        check: Callable[[], list[Holder] | None] = self._scope["check"]
        return check
