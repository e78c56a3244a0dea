"""A graph as the source of a Python function, to which each back end adds the lines that run its nodes.

Only names of our own and numbers go into the source; every other object is passed by reference. The
statements before the function run once for each arena, and make all that a call needs to itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import CodeType
from typing import cast

from zoospore._graph.backends import timing
from zoospore._graph.backends.arena import Arena, Run
from zoospore._graph.backends.base import Backend, backend_for, backend_of, backend_running, library
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Value
from zoospore._graph.schedule.memory import Plan
from zoospore._graph.sizes.assumptions import Values, is_symbolic
from zoospore._graph.sizes.evaluation import evaluator
from zoospore._graph.sizes.expressions import is_surely, maximum

Writer = Callable[[Sequence[Node]], None]


@dataclass(frozen=True, eq=False)
class Module:
    """A finished listing."""

    source: str
    code: CodeType
    scope: dict[str, object]
    #: The bytes of the arena that it needs, and the back end that they come from.
    size: int
    backend: Backend
    calls_library: bool
    #: If sizes are symbolic: gives the size, and what the scope lacks, for a call's values.
    sizing: Callable[[Values], tuple[int, list[tuple[str, object]]]] | None = None

    def at(self, values: Values) -> Module:
        if self.sizing is None:
            return self
        size, sized = self.sizing(values)
        return replace(self, scope=self.scope | dict(sized), size=size, sizing=None)

    def bind(self, arena: Arena) -> Run:
        return _bound(self.code, self.scope | {"arena": arena})


def _bound(code: CodeType, given: dict[str, object]) -> Run:
    exec(code, scope := given.copy())
    # Without a cycle, the arena's memory is free as soon as the function is.
    del scope["arena"]
    return cast(Run, scope.pop("run"))


def writes_into(node: Node) -> bool:
    return backend_running(node).writes_into(node)


def _segments(nodes: Sequence[Node]) -> Iterator[tuple[Backend, list[Node]]]:
    """The longest runs of nodes that one back end writes. A view goes with the node before it."""
    backend = library()

    def writer(node: Node) -> Backend:
        nonlocal backend
        if node.op not in ops.VIEWS:
            values = node.operands or node.outputs
            own = backend_for(values[0].type.device) if values else library()
            backend = own if own.runs(node) else library()
        return backend

    return ((each, list(group)) for each, group in itertools.groupby(nodes, writer))


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class Listing:
    """That of a region has an `outer` one. With `timed`, each node reports how long it took."""

    def __init__(self, graph: Graph, timed: bool = False, outer: Listing | None = None) -> None:
        self.graph, self.plan = graph, Plan(graph, writes_into)
        #: Where its part of the arena begins.
        self.start: int = outer.end if outer else 0
        #: Whether a back end may record launches and replay them. Recordings do not nest.
        self.replays: bool = outer.replays if outer else not timed
        #: Where the planned values end. What lies beyond is any node's to use while it runs.
        self.end: int = self.start + self.plan.size
        self.names = {value: f"v{at}" for at, value in enumerate(graph.inputs)}
        self.preamble: list[str] = []
        self.lines: list[str] = []
        #: What the back ends have put off until all the nodes are known.
        self.on_finish: list[Callable[[], None]] = []
        #: Whether it calls operators that the tape would record.
        self.calls_library = False
        self._timed = timed
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._scope: dict[str, object] = outer._scope if outer else {"Abort": ops.Abort}
        self._size, self._backend = 0, library()
        #: The line from which a call changes its inputs, and so can no longer be run again eagerly.
        self._commit: int | None = None
        if self.plan.offsets:
            self.reserve(backend_of(next(iter(self.plan.offsets))), self.end)

    def reserve(self, backend: Backend, size: int) -> None:
        """The arena has to be this large."""
        if (larger := maximum(self._size, size)) is not self._size:
            self._size, self._backend = larger, backend

    def refer(self, thing: object) -> str:
        """Its name. Symbolic sizes in it, or in its tuples and lists, are numbers by the time it is used."""
        self._scope[name := f"k{next(self._numbers)}"] = thing
        return name

    def for_each_arena(self, make: Callable[..., object], argument: str = "arena") -> str:
        """The name of `make(argument)`, which is made anew for each arena."""
        self.preamble.append(f"{(name := f'k{next(self._numbers)}')} = {self.refer(make)}({argument})")
        return name

    def name(self, value: Value) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def text(self, argument: object) -> str:
        """An expression for a node's argument."""
        if isinstance(argument, list | tuple) and any(isinstance(item, Value) for item in argument):
            return f"[{', '.join(map(self.text, argument))}]"
        if not isinstance(argument, Value):
            return self.refer(argument)
        owner, kind, offset = self.plan.owner(argument), argument.type, self.plan.offset(argument)
        if owner in self.plan.offsets:
            offset += self.start + self.plan.offsets[owner]
            return self.for_each_arena(Arena.view, f"arena, {self.refer(kind)}, {self.refer(offset)}")
        name = self.names[owner] if owner.constant is None else self.refer(owner.constant)
        if kind == owner.type and is_surely(offset, 0):
            return name
        start = f"{name}.storage_offset() + {self.refer(offset // kind.dtype.itemsize)}"
        geometry = [
            self.refer(kind.shape),
            self.refer(kind.strides),
            *([] if is_surely(offset, 0) else [start]),
        ]
        return f"{name}.as_strided({', '.join(geometry)})"

    def region(self, graph: Graph) -> str:
        """The name of a function that runs a node's region."""
        inner = Listing(graph, outer=self)
        code = inner._compiled()[1]
        self.reserve(inner._backend, inner._size)
        return self.for_each_arena(partial(_bound, code), "globals()")

    def begin(self, nodes: Iterable[Node]) -> None:
        """The lines of these nodes follow."""
        if self._commit is None and any(Effect.WRITE in node.effects for node in nodes):
            self._commit = len(self.lines)

    def release(self, nodes: Iterable[Node], among: Callable[[Value], bool] = lambda value: True) -> None:
        """Lets go of the tensors that these nodes were the last to use."""
        released = (value for node in nodes for value in self.plan.released.get(node, ()))
        if dead := [self.names[value] for value in released if value in self.names and among(value)]:
            self.lines.append(f"del {', '.join(dead)}")

    def _write_timed(self, write: Writer, nodes: Sequence[Node]) -> None:
        for node in nodes:
            is_work = node.op not in ops.VIEWS and node.op is not ops.ASSEMBLE
            self.lines += [f"began = {self.refer(timing.now)}()"] if is_work else []
            write([node])
            self.lines += [f"{self.refer(timing.noter(node))}(began)"] if is_work else []

    def _compiled(self) -> tuple[str, CodeType]:
        writers: dict[Backend, Writer] = {}
        for backend, nodes in _segments(self.graph.nodes):
            write = writers.get(backend) or writers.setdefault(backend, backend.writer(self))
            if self._timed:
                self._write_timed(write, nodes)
            else:
                write(nodes)
        for work in self.on_finish:
            work()
        commit = len(self.lines) if self._commit is None else self._commit
        body = [
            "try:",
            *indented(self.lines[:commit] or ["pass"]),
            "except (RuntimeError, IndexError, ValueError, OverflowError) as error:",
            "    raise Abort(str(error)) from None",
            *self.lines[commit:],
            f"return [{', '.join(map(self.text, self.graph.outputs))}]",
        ]
        header = f"def run(printouts, {', '.join(self.names[value] for value in self.graph.inputs)}):"
        source = "\n".join([*self.preamble, header, *indented(body)])
        # Kernels hold the addresses of the graph's constants.
        self.refer(self.graph)
        return source, compile(source, "<zoospore program>", "exec")

    def finish(self) -> Module:
        source, code = self._compiled()
        sized = self._size, [(name, thing) for name, thing in self._scope.items() if is_symbolic(thing)]
        sizing = evaluator(sized) if is_symbolic(sized) else None
        return Module(source, code, self._scope, self._size, self._backend, self.calls_library, sizing)
