"""An optimised graph as a function, which takes an arena for the length of each call.

A call is a transaction. Nothing is written or printed before the last step that might raise, so a call
that fails raises `Abort`, and its caller can run the function eagerly instead.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch

from zoospore._core import forks, heap, operator_log
from zoospore._core.collector import collector_paused
from zoospore._core.torch_private import set_grad_enabled, without_dispatch_modes
from zoospore._graph.backends import timing
from zoospore._graph.backends.arena import Arena
from zoospore._graph.backends.listing import Listing, Module
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, TensorType
from zoospore._graph.passes.pipeline import optimise
from zoospore._graph.schedule.pipeline import SCHEDULE

_WORTH_TRIMMING_BYTES = 2**20

#: The compiler's caches are for one thread at a time, and must be at rest when the process forks.
_compiling = forks.awaited_lock()

#: The idle arenas of one function. A call that finds none makes another, so no call waits for another: not
#: one on a second thread, nor one from a callback of the first, nor one in a forked child.
Arenas = list[Arena]


def _written(graph: Graph, timed: bool) -> Module:
    with _compiling:
        return Listing(graph, timed).finish()


class Program:
    """Takes inputs of exactly the graph's types, strides included. Its results have memory of their own."""

    def __init__(self, graph: Graph, arenas: Arenas) -> None:
        self.graph, self._arenas, self._module = graph, arenas, _written(graph, timed=False)
        self.source, self.arena_bytes = self._module.source, self._module.size
        #: Gives the same program with the library's operators, for the calls that need those.
        self.substitute: Callable[[], Program] | None = None

    @forks.cached_property
    def _timed(self) -> Module:
        return _written(self.graph, timed=True)

    def __call__(self, inputs: Sequence[Any], prints: bool = True) -> list[Any]:
        """The inputs and results are tensors and Python numbers."""
        printouts: list[Callable[[], None]] = []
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
                results = (arena.run if arena.module is module else arena.switch_to(module))(
                    printouts, *inputs
                )
            finally:
                self._arenas.append(arena)
        except ops.Abort as abort:
            if self.substitute is None or str(abort) != ops.NOT_FINITE:
                raise
            return self.substitute()(inputs, prints)
        finally:
            if recording:
                set_grad_enabled(True)
        if printouts and prints:
            for show in printouts:
                show()
        return results

    def logged(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """A call, of a graph without writes, that a recomputed block around it sees as one operator."""
        if not operator_log.is_recording():
            return self(inputs)
        repeatable = not self.graph.effects & (Effect.COLLECTIVE | Effect.HOST)
        return list(operator_log.one_step(self, inputs, partial(self, prints=False) if repeatable else None))


def compile_graph(
    graph: Graph,
    layouts: Sequence[TensorType | None] | None = None,
    fusing: bool = True,
    arenas: Arenas | None = None,
) -> Program:
    """`layouts` are those wanted for the outputs; by default the ones that they have."""
    arenas = [] if arenas is None else arenas
    with _compiling, without_dispatch_modes(), torch.no_grad(), collector_paused():
        optimised = optimise(graph, layouts or [value.type for value in graph.outputs], fusing, SCHEDULE)
        # Setting a large model up leaves freed memory, which neither LLVM nor the arena reuses.
        kinds = (value.type for node in optimised.nodes for value in node.outputs)
        if sum(k.span for k in kinds if not k.symbol) >= _WORTH_TRIMMING_BYTES:
            heap.give_back_freed_memory()
        program = Program(optimised, arenas)
    if any(node.kwargs.get("reason") == ops.NOT_FINITE for node in optimised.walk()):
        program.substitute = cache(partial(compile_graph, graph, layouts, fusing=False, arenas=arenas))
    return program
