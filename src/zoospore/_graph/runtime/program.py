"""An optimised graph as a function, which takes an arena for the length of each call.

A call is a transaction. Nothing is written or printed before the last step that might raise, so a call
that fails raises `Abort`, and its caller can run the function eagerly instead.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import torch

from zoospore import _progress
from zoospore._core import forks, heap, operator_log
from zoospore._core.collector import collector_paused
from zoospore._core.torch_private import set_grad_enabled, without_dispatch_modes
from zoospore._graph.backends import timing
from zoospore._graph.backends.arena import Arena
from zoospore._graph.backends.base import backend_running, library
from zoospore._graph.backends.listing import Listing, Module
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, TensorType
from zoospore._graph.passes.pipeline import optimise
from zoospore._graph.schedule.pipeline import SCHEDULE
from zoospore._graph.sizes.assumptions import Assumptions, Values
from zoospore._graph.sizes.evaluation import Versions
from zoospore._graph.sizes.expressions import current, hint

_WORTH_TRIMMING_BYTES = 2**20
_MOST_SIZED = 256

#: The compiler's caches are for one thread at a time, and must be at rest when the process forks.
_compiling = forks.awaited_lock()

#: The idle arenas of one function. A call that finds none makes another, so no call waits for another: not
#: one on a second thread, nor one from a callback of the first, nor one in a forked child.
Arenas = list[Arena]
#: What goes into a graph and comes out: tensors, and at the boundary of a whole function numbers too.
Datum = TypeVar("Datum", bound=torch.Tensor | float)
Printouts = list[Callable[[], None]]
Layouts = Sequence[TensorType | None]
#: Makes a graph. It runs under the assumptions of the passes.
Source = Callable[[], Graph]


@contextmanager
def _in_compiler(phase: str) -> Iterator[None]:
    with (
        _progress.compiling(phase),
        _compiling,
        without_dispatch_modes(),
        torch.no_grad(),
        collector_paused(),
    ):
        yield


def _written(graph: Graph, timed: bool) -> Module:
    with _in_compiler("generating code"):
        return Listing(graph, timed).finish()


class _Optimised(NamedTuple):
    graph: Graph
    modules: Versions[Module]
    timed_modules: Versions[Module]
    #: The same with the library's operators, if some calls may need those.
    substitutes: Programs | None


class Description(NamedTuple):
    """What `explain` shows."""

    graph: Graph
    library_calls: list[Node]
    #: None if they depend on values.
    arena_bytes: int | None


class Runnable(ABC):
    """Takes inputs of exactly the graph's types, strides included. Its results have memory of their own."""

    @property
    @abstractmethod
    def effects(self) -> Effect: ...

    @abstractmethod
    def described(self) -> Description: ...

    @abstractmethod
    def run(self, inputs: Sequence[Datum], printouts: Printouts) -> list[Datum]:
        """The inputs and results are tensors and Python numbers. What is to be printed joins `printouts`."""

    def __call__(self, inputs: Sequence[Datum], prints: bool = True) -> list[Datum]:
        printouts: Printouts = []
        results = self.run(inputs, printouts)
        if printouts and prints:
            for show in printouts:
                show()
        return results

    def logged(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """A call, of a graph without writes, that a recomputed block around it sees as one operator."""
        if not operator_log.is_recording():
            return self(inputs)
        repeatable = not self.effects & (Effect.COLLECTIVE | Effect.HOST)
        return list(operator_log.one_step(self, inputs, partial(self, prints=False) if repeatable else None))


class Program(Runnable):
    def __init__(self, optimised: _Optimised, values: Values, arenas: Arenas) -> None:
        self.graph, self._optimised, self._values, self._arenas = optimised.graph, optimised, values, arenas
        self._module = optimised.modules.at(values).at(values)
        self.source, self.arena_bytes = self._module.source, self._module.size

    @property
    def effects(self) -> Effect:
        return self.graph.effects

    def described(self) -> Description:
        nodes = [*self.graph.walk()]
        fused = {member for node in nodes if node.op is ops.FUSED for member in node.regions[0].nodes}
        calls = (node for node in nodes if not (node in fused or node.op in ops.VIEWS or node.regions))
        with Assumptions(self._values).active():
            return Description(
                self.graph, [node for node in calls if backend_running(node) is library()], self.arena_bytes
            )

    @forks.cached_property
    def _timed(self) -> Module:
        return self._optimised.timed_modules.at(self._values).at(self._values)

    def run(self, inputs: Sequence[Datum], printouts: Printouts) -> list[Datum]:
        printed = len(printouts)
        module = self._module if timing.listener is None else self._timed
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = Arena()
        recording = module.calls_library and torch.is_grad_enabled()
        try:
            if recording:
                set_grad_enabled(False)
            try:
                return (arena.run if arena.module is module else arena.switch_to(module))(printouts, *inputs)  # type: ignore[return-value]
            finally:
                self._arenas.append(arena)
        except ops.Abort as abort:
            if (substitutes := self._optimised.substitutes) is None or str(abort) != ops.NOT_FINITE:
                raise
            del printouts[printed:]
            return substitutes.at(self._values).run(inputs, printouts)
        finally:
            if recording:
                set_grad_enabled(True)


def _optimised(source: Source, layouts: Layouts | None, fusing: bool, arenas: Arenas) -> _Optimised:
    graph = source()
    with _in_compiler("optimising"):
        graph = optimise(graph, layouts or [value.type for value in graph.outputs], fusing, SCHEDULE)
        # Setting a large model up leaves freed memory, which neither LLVM nor the arena reuses.
        kinds = (value.type for node in graph.nodes for value in node.outputs)
        if sum(hint(k.span) for k in kinds) >= _WORTH_TRIMMING_BYTES:
            heap.give_back_freed_memory()
    may_retry = any(node.kwargs.get("reason") == ops.NOT_FINITE for node in graph.walk())
    plain, timed = (Versions(partial(_written, graph, timed), current().lineage) for timed in (False, True))
    return _Optimised(
        graph, plain, timed, Programs(source, layouts, arenas, fusing=False) if may_retry else None
    )


class Programs:
    """A graph's program for each set of sizes.

    Most share all but their numbers. Where a guard of the code generators fails, those run again, and where
    one of the passes' does, the passes too. `layouts` are those wanted for the outputs; by default their own.
    """

    def __init__(
        self,
        source: Source,
        layouts: Layouts | None,
        arenas: Arenas,
        fusing: bool = True,
        lineage: Sequence[Assumptions] = (),
    ) -> None:
        self._arenas = arenas
        self._versions = Versions(partial(_optimised, source, layouts, fusing, arenas), lineage)
        self._programs: dict[Values, Program] = {}

    def at(self, values: Values) -> Program:
        return self._programs.get(values) or self._prepare(values)

    def _prepare(self, values: Values) -> Program:
        program = Program(self._versions.at(values), values, self._arenas)
        for oldest in [*self._programs][:-_MOST_SIZED]:
            self._programs.pop(oldest, None)
        return self._programs.setdefault(values, program)


def compile_graph(graph: Graph) -> Program:
    """One without symbols."""
    return Programs(lambda: graph, None, []).at(())
