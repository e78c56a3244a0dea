"""Turns what a trace read into one quick function that says whether it all still holds."""

import keyword
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, cast

from zoospore._core.holder import Holder
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.locations import UNBOUND, Attribute, Contents, Global, Location, Variable, same

#: Gives the holders that `Guard.index` numbered, or None if the graph no longer applies.
Check = Callable[[], list[Holder] | None]
#: An owner, and the names and values of the attributes that were read.
_Reads = tuple[object, dict[str, object]]
#: From this many objects on, a loop pays for its tests of their class.
_LEAST_ALIKE = 4
_CLASS, _GETATTRIBUTE = vars(object)["__class__"], vars(object)["__getattribute__"]


def _has_tensor(value: object) -> bool:
    return type(value) is Tensor or (isinstance(value, tuple) and any(map(_has_tensor, value)))


def _class_attribute(kind: type, name: str) -> object:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), UNBOUND)


def _is_own(owner: object, name: str, value: object) -> bool | None:
    """True if the value is in the owner's dict, False if its class gives it, and None if code computes it."""
    kind = type(owner)
    if _class_attribute(kind, "__getattribute__") is not _GETATTRIBUTE or not kind.__dictoffset__:
        return None
    static = _class_attribute(kind, name)
    if hasattr(type(static), "__get__") and type(static) is not FunctionType:
        return False if static is _CLASS and value is kind else None
    if name in vars(owner):
        return True
    return (
        False if same(value, MethodType(static, owner) if type(static) is FunctionType else static) else None
    )


def _still_has(owner: object, attributes: dict[str, object]) -> bool:
    return all(same(getattr(owner, name, UNBOUND), value) for name, value in attributes.items())


class Guard:
    """A Parameter has to be the same object. A plain Tensor may be another each time, from its place."""

    def __init__(self, reads: dict[Location, object]) -> None:
        self._scope: dict[str, Any] = {"same": same, "Tensor": Tensor}
        self._tests: list[str] = []
        self._holders: list[str] = []
        self._positions: dict[int, int] = {}
        self._pinned = {id(location.owner) for location in reads}
        self._loops: list[str] = []
        grouped = self._group(reads)
        for location, value in reads.items():
            if location not in grouped:
                self._expect(self._expression(location, value), value)

    def _group(self, reads: dict[Location, object]) -> set[Location]:
        """Layers repeat, so the plain attributes of like objects are tested in one loop. Gives those."""
        owners: dict[int, list[tuple[Location, bool]]] = defaultdict(list)
        for place, value in reads.items():
            if type(place) is Attribute and value is not UNBOUND and not _has_tensor(value):
                is_own = _is_own(place.owner, place.name, value)
                owners[id(place.owner)] += [] if is_own is None else [(place, is_own)]
        alike: dict[tuple[type, tuple[tuple[str, bool], ...]], list[list[Location]]] = defaultdict(list)
        for found in filter(None, owners.values()):
            names = tuple((place.name, is_own) for place, is_own in found)
            alike[type(found[0][0].owner), names].append([place for place, _ in found])
        groups = {key: members for key, members in alike.items() if len(members) >= _LEAST_ALIKE}
        for (kind, names), members in groups.items():
            self._loop(
                kind, dict(names), [(each[0].owner, {p.name: reads[p] for p in each}) for each in members]
            )
        return {place for members in groups.values() for each in members for place in each}

    def _class_tests(self, kind: type, names: Iterable[str]) -> Iterator[str]:
        """These hold while the class and its bases give each name the meaning that it has now."""
        left = {*names, "__getattribute__", "__dict__"}
        yield f"{self._refer(kind)}.__mro__ is {self._refer(kind.__mro__)}"
        # Nobody can change the last base, `object`.
        for members in map(vars, kind.__mro__[:-1]):
            for name in sorted(left.intersection(members)):
                yield f"{self._refer(members)}[{self._refer(name)}] is {self._refer(members[name])}"
            left.difference_update(members)
            yield f"{self._refer(members.keys().isdisjoint)}({self._refer(tuple(left))})"

    def _loop(self, kind: type, is_own: dict[str, bool], members: Sequence[_Reads]) -> None:
        """A quick test that suffices, and the plain one for an object that fails it."""
        own = [name for name in is_own if is_own[name]]
        rows = [(owner, attributes, *map(attributes.get, own)) for owner, attributes in members]
        tests = [f"own[{str(name)!r}] is x{at}" for at, name in enumerate(own)]
        tests += [f"{str(name)!r} not in own" for name in is_own if not is_own[name]]
        self._loops += [
            f"kind = {self._refer(kind)} if {' and '.join(self._class_tests(kind, is_own))} else None",
            f"for owner, attributes{''.join(f', x{at}' for at in range(len(own)))} in {self._refer(rows)}:",
            "    if type(owner) is kind:",
            "        own = owner.__dict__",
            f"        if {' and '.join(tests)}: continue",
            f"    if not {self._refer(_still_has)}(owner, attributes): return None",
        ]

    def _refer(self, thing: object) -> str:
        name = f"k{len(self._scope)}"
        self._scope[name] = thing
        return name

    def _expression(self, location: Location, value: object) -> str:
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
        if type(location) is Contents and type(location.owner) is list:
            return f"tuple({self._refer(location.owner)})"
        return f"{self._refer(location.get)}()"

    def _expect(self, expression: str, value: object) -> None:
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

    def compile(self) -> Check:
        lines = [
            "def check():",
            "    try:",
            *(f"        {line}" for line in self._loops),
            *(f"        if not ({test}): return None" for test in self._tests),
            f"        return [{', '.join(self._holders)}]",
            "    except (AttributeError, KeyError, ValueError):",
            "        return None",
        ]
        exec(compile("\n".join(lines), "<zoospore guard>", "exec"), self._scope)
        return cast(Check, self._scope.pop("check"))
