"""The way into a graph: a generated function that tests the arguments and the guard, and makes the call."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator
from types import MethodType
from typing import Any, NamedTuple, cast

from zoospore._core import devices, library, nested
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir.operators import Abort
from zoospore._jit.frontend.arguments import Arguments, is_input, key_of, parts_of
from zoospore._jit.frontend.generality import Source, Symbols, fits
from zoospore._jit.frontend.guards import Check
from zoospore._jit.frontend.objects import Again
from zoospore._jit.frontend.results import Call
from zoospore._jit.variant import Variant

FILE = "<zoospore entry>"
#: Up to this many Tensors or objects are told apart pair by pair.
_MOST_COMPARED = 4


class Miss(NamedTuple):
    """What an entry gives when it has changed nothing. With a reason, the graph could not finish."""

    reason: str | None = None
    has_communicated: bool = False


#: The graph does not suit the call.
UNSUITED = Miss()
#: Takes `args` and `kwargs`, and gives the function's result or a `Miss`.
Entry = Callable[[tuple[object, ...], dict[str, object]], Any]


def _ids(names: Collection[str]) -> str:
    return f"{{{', '.join(f'id({name})' for name in names)}}}"


class _Matcher:
    """Lines that pass only arguments with the key of the given ones, and name their leaves and payloads."""

    def __init__(self, arguments: Arguments, symbols: Symbols, scope: dict[str, object]) -> None:
        self._symbols = symbols
        self._scope, self._numbers = scope, itertools.count()
        self.lines: list[str] = []
        self.leaves: list[str] = []
        self.objects: list[str] = []
        #: The name of each distinct Tensor, by its id.
        self._tensors: dict[int, str] = {}
        self._require(f"device() == {self._refer(devices.current())}")
        leaves, structure = iter(arguments.leaves), arguments.structure
        positional, named = (
            structure[2] if structure else ((tuple, None, (None,) * len(arguments.args)), None)
        )
        self._match("args", positional, leaves)
        if arguments.kwargs:
            self._match("kwargs", named, leaves)
        else:
            self._require("not kwargs")
        self._require_distinct(self._tensors.values())
        self._require_distinct(self.objects)
        if arguments.strangers:
            self._require(f"{self._refer(arguments.strangers.keys())}.isdisjoint({_ids(self.objects)})")

    def _refer(self, thing: object) -> str:
        self._scope[name := f"k{next(self._numbers)}"] = thing
        return name

    def _require(self, *tests: str) -> None:
        self.lines.append(f"if not ({' and '.join(tests)}): return UNSUITED")

    def _require_distinct(self, names: Collection[str]) -> None:
        if len(names) > _MOST_COMPARED:
            self._require(f"len({_ids(names)}) == {len(names)}")
        elif len(names) > 1:
            self._require(*(f"{a} is not {b}" for a, b in itertools.combinations(names, 2)))

    def _match(self, name: str, structure: nested.Structure, leaves: Iterator[object]) -> None:
        if structure is None:
            return self._match_leaf(name, next(leaves))
        kind, keys, children = structure
        if kind is Again and keys:
            return self._require(f"{name} is {self.objects[keys[0]]}")
        self._require(f"type({name}) is {self._refer(kind)}")
        if not issubclass(kind, tuple | MethodType) and name != "kwargs":
            self.objects.append(name)
        if keys is None:
            self.lines.append(f"items = {f'parts_of({name})[1]' if kind is MethodType else name}")
        else:
            self.lines.append(f"keys, items = parts_of({name})")
            # As in a dict, keys are compared only if their hashes agree: `==` of Tensors is element-wise.
            self._require(f"hash(keys) == {hash(keys)} and keys == {self._refer(keys)}")
        items = [f"a{next(self._numbers)}" for _ in children]
        self._require(f"len(items) == {len(children)}")
        self.lines += [f"{', '.join(items)}, = items"] if items else []
        for item, child in zip(items, children, strict=True):
            self._match(item, child, leaves)
        return None

    def _match_leaf(self, name: str, leaf: object) -> None:
        source = Source(len(self.leaves))
        self.leaves.append(name)
        if source in self._symbols.numbers:
            return None
        if isinstance(leaf, Tensor) and is_input(leaf):
            first = self._tensors.setdefault(id(leaf), name)
            if first != name:
                return self._require(f"{name} is {first}")
            x = leaf._data
            strides = f"{name}_data.stride() == {x.stride()}"
            # The stride of an axis of one element says nothing, and a column of a growing tensor has any.
            strides += f" or fits({name}_data, {x.stride()})" * (1 in x.shape)
            geometry = f"{name}_data.shape == {self._refer(x.shape)} and ({strides})"
            return self._require(
                f"type({name}) is Tensor and not {name}.__dict__",
                f"({name}_data := {name}._data).dtype is {self._refer(x.dtype)}",
                *([] if source in self._symbols.tensors else [geometry]),
                f"{name}_data.is_cpu" if x.is_cpu else f"{name}_data.device == {self._refer(x.device)}",
            )
        if leaf is None or isinstance(leaf, bool):
            return self._require(f"{name} is {leaf}")
        return self._require(f"key_of({name}) == {self._refer(key_of(leaf))}")


def entry_of(arguments: Arguments, check: Check, variant: Variant) -> Entry:
    """For the calls whose arguments are like these."""
    trace = variant.trace
    scope: dict[str, object] = {"Tensor": Tensor, "UNSUITED": UNSUITED, "Miss": Miss, "Abort": Abort}
    scope |= {"device": devices.current, "key_of": key_of, "parts_of": parts_of, "fits": fits}
    scope |= {"check": check, "captured": variant.captured, "run": variant.run, "library": library.state}
    scope |= {"finish": trace.finish, "new": tuple.__new__, "Call": Call}
    matcher = _Matcher(arguments, trace.symbols, scope)
    inputs = [matcher.leaves[at] + ("" if number else "_data") for at, number in trace.arguments]
    lines = [*matcher.lines, "if (holders := check()) is None: return UNSUITED"]
    if trace.captures:
        lines.append("if (payloads := captured(holders)) is None: return UNSUITED")
        inputs.append("*payloads")
    leaves, objects = ", ".join(matcher.leaves), ", ".join(matcher.objects)
    payloads, values = "payloads" if trace.captures else (), "values" if trace.symbols.origins else ()
    lines.append(f"leaves = [{leaves}]")
    if values:
        scope["measure"] = trace.symbols.measure()
        lines.append(f"if (values := measure(leaves, {payloads})) is None: return UNSUITED")
    lines += [
        f"inputs, exchanges = [{', '.join(inputs)}], library.exchanges",
        "try:",
        f"    outputs = run(inputs, holders, {payloads}, {values})",
        "except Abort as abort:",
        "    return Miss(str(abort), library.exchanges != exchanges)",
        f"return finish(new(Call, (leaves, [{objects}], holders, inputs, outputs, {values})))",
    ]
    exec(compile("\n    ".join(["def enter(args, kwargs):", *lines]), FILE, "exec"), scope)
    return cast(Entry, scope.pop("enter"))
