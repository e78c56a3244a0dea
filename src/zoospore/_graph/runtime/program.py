"""An optimised graph as a function: generated Python that alternates native runs and library calls.

A call is a transaction. Nothing is written or printed before the last step that might raise, so a call
that fails raises `Abort`, and its caller can run the function eagerly instead.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any
from weakref import WeakSet

import torch

from zoospore._core import forks, heap, operator_log
from zoospore._core.collector import collector_paused
from zoospore._core.torch_private import direct_binding, set_grad_enabled, without_dispatch_modes
from zoospore._graph.backends.base import backend_running
from zoospore._graph.backends.cpu.native import Rows, locator
from zoospore._graph.backends.cuda import replay
from zoospore._graph.backends.cuda.launch import launcher
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Effect, Graph, Node, Operator, TensorType, Value
from zoospore._graph.ir.inference import result_types
from zoospore._graph.ir.interpreter import run_control
from zoospore._graph.passes.boundary import base_of
from zoospore._graph.passes.effects import written_by
from zoospore._graph.passes.pipeline import optimise
from zoospore._graph.runtime import timing
from zoospore._graph.schedule.memory import Plan, allocator
from zoospore._graph.schedule.pipeline import SCHEDULE

aten = ops.aten
#: These can write their result into the arena.
_PRODUCTS = {aten.mm.default: torch.mm, aten.addmm.default: torch.addmm, aten.bmm.default: torch.bmm}
#: The binding of the same name takes the same arguments as these, and is cheaper to call.
_DIRECT = (aten.convolution.default, aten.cat.default, aten.stack.default, aten.embedding.default)
_WORTH_TRIMMING_BYTES = 2**20

#: LLVM is for one thread at a time, and must be at rest when the process forks.
_compiling = forks.awaited_lock()

Printouts = list[Callable[[], None]]


def conform(tensor: torch.Tensor, kind: TensorType) -> torch.Tensor:
    """`tensor` with the strides that kernels were compiled for."""
    if kind.symbol or tensor.stride() == kind.strides:
        return tensor
    if not tensor.numel() or kind.laid_out_as(tensor.stride()):
        return tensor.as_strided(kind.shape, kind.strides)
    result = torch.empty_strided(kind.shape, kind.strides, dtype=kind.dtype, device=kind.device)
    distinct = tuple(slice(None if step else 1) for step in kind.strides)
    result[distinct] = tensor[distinct]
    return result


def _writes_into(node: Node) -> bool:
    return backend_running(node).writes_into(node)


def _runs_natively(node: Node) -> bool:
    return backend_running(node).plans_memory


class _Writer:
    """Only names of our own and numbers go into the source; every other object is passed by reference."""

    def __init__(self, graph: Graph, timed: bool, replays: bool) -> None:
        self.graph, self.plan, self.timed = graph, Plan(graph, _writes_into), timed
        self.replays = replays and not timed
        self.offsets, self.native = self.plan.offsets, set(filter(_runs_natively, graph.nodes))
        touched = [v for node in graph.nodes if node in self.native for v in (*node.operands, *node.outputs)]
        moving = [o for o in dict.fromkeys(map(self.plan.owner, touched)) if self.plan.address(o) is None]
        self.slot_of = {owner: at + 1 for at, owner in enumerate(moving)}
        self.place = locator(self.plan, lambda owner: (self.slot_of[owner], 0))
        self.pending = Rows(graph, len(moving) + 1)
        self.scope: dict[str, Any] = {"slots": self.pending.slots, "conform": conform}
        self.scope |= {"Abort": ops.Abort, "kept": (self.plan.arena, self.pending.kept, graph)}
        self.names = {value: f"v{at}" for at, value in enumerate(graph.inputs)}
        self.lines: list[str] = []
        self.dead: list[str] = []

    def refer(self, thing: Any) -> str:
        name = f"k{len(self.scope)}"
        self.scope[name] = thing
        return name

    def text(self, argument: Any) -> str:
        if isinstance(argument, list | tuple) and any(isinstance(item, Value) for item in argument):
            return f"[{', '.join(map(self.text, argument))}]"
        if not isinstance(argument, Value):
            return self.refer(argument)
        base, kind = base_of(argument), argument.type
        offset = self.plan.offset(argument) // kind.dtype.itemsize
        if base in self.offsets:
            start = self.offsets[base] // kind.dtype.itemsize + offset
            return self.refer(self.plan.arena.view(kind.dtype).as_strided(kind.shape, kind.strides, start))
        name = self.names[base] if base.constant is None else self.refer(base.constant)
        if argument is base or (kind == base.type and not offset):
            return name
        start_text = f", {name}.storage_offset() + {offset}" if offset else ""
        return f"{name}.as_strided({kind.shape}, {kind.strides}{start_text})"

    def name(self, value: Value) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def publish(self, value: Value) -> None:
        """Tells the kernels where a value outside the arena lies."""
        if value in self.slot_of:
            self.lines.append(f"slots[{self.slot_of[value]}] = {self.names[value]}.data_ptr()")

    def flush(self) -> None:
        """One native call for all the rows since the last library call."""
        if self.pending.table.cells:
            self.lines.append(f"{self.refer(self.pending.take())}()")
        if self.dead:
            self.lines.append(f"del {', '.join(self.dead)}")
        self.dead = []

    def natively(self, node: Node) -> None:
        for value in map(self.plan.owner, node.outputs):
            if value not in self.offsets and value not in self.names:
                self.lines.append(f"{self.name(value)} = {self.refer(allocator(value.type))}()")
                self.publish(value)
        self.pending.add(node, self.place)

    def call(self, node: Node) -> str:
        arguments = [*map(self.text, node.args)]
        if node.op is ops.FUSED:
            return f"{self.refer(launcher(node))}({', '.join(arguments)})"
        if node.regions:
            bodies = [Program(region, replays=self.replays).run for region in node.regions]
            return f"{self.refer(partial(_run_regions, node, bodies))}(printouts, {', '.join(arguments)})"
        arguments += [f"{key}={self.text(value)}" for key, value in node.kwargs.items()]
        if isinstance(node.op, Operator):
            function: Any = node.op.run
        else:
            direct = direct_binding(node.op.overloadpacket.__name__) if node.op in _DIRECT else None
            function = _PRODUCTS.get(node.op) or direct or node.op
        if node.outputs and node.outputs[0] in self.offsets:
            arguments.append(f"out={self.text(node.outputs[0])}")
        return f"{self.refer(function)}({', '.join(arguments)})"

    def library(self, node: Node) -> None:
        self.flush()
        call = self.call(node)
        if not node.outputs or node.outputs[0] in self.offsets:
            self.lines.append(f"printouts.append({call})" if node.op is ops.PRINT else call)
            return
        several = node.regions or len(node.outputs) > 1 or _gives_list(node)
        self.lines.append(f"{', '.join(map(self.name, node.outputs))}{',' * bool(several)} = {call}")
        for value in node.outputs:
            kind, name = value.type, self.names[value]
            if kind and not kind.symbol and kind.shape:
                self.lines.append(
                    f"if {name}.stride() != {kind.strides}: {name} = conform({name}, {self.refer(kind)})"
                )
            self.publish(value)

    def time(self, node: Node) -> None:
        """Reports the time since the last node's report."""
        self.flush()
        self.lines += [f"{self.refer(timing.noter(node))}(began)", f"began = {self.refer(timing.now)}()"]

    def step(self, node: Node) -> None:
        if node in self.native:
            self.natively(node)
        elif node.op not in ops.VIEWS:
            self.library(node)
        if self.timed and node.op not in (*ops.VIEWS, ops.ASSEMBLE):
            self.time(node)
        self.dead += [self.names[v] for v in self.plan.released.get(node, ()) if v not in self.offsets]

    def replayed(self, nodes: Sequence[Node]) -> None:
        """The nodes become a function of their own, from the values before them to those needed after."""
        self.flush()
        work = [node for node in nodes if node.op not in ops.VIEWS]
        inputs = [v for v in dict.fromkeys(base_of(v) for n in work for v in n.operands) if v in self.names]
        released = [value for node in nodes for value in self.plan.released.get(node, ())]
        made, gone = [value for node in work for value in node.outputs if value.type], set(released)
        results, before = [value for value in made if value not in gone], set(self.names)
        outer, self.lines, self.replays = self.lines, [], False
        for node in nodes:
            self.step(node)
        taken, given = ("".join(f"{self.names[value]}, " for value in each) for each in (inputs, results))
        body = "".join(f"    {line}\n" for line in [*self.lines, f"return [{given}]"])
        exec(
            compile(f"def stretch({taken}printouts=None):\n{body}", "<zoospore stretch>", "exec"), self.scope
        )
        written = {inputs.index(base_of(target)) for node in work for target in written_by(node)}
        handed_out = set(map(base_of, self.graph.outputs))
        run = replay.Replay(
            self.scope.pop("stretch"),
            [*inputs, *made][0].type.device,
            written,
            {at for at, value in enumerate(results) if value in handed_out},
            sum(value.type.span for value in made),
        )
        self.lines, self.replays = [*outer, f"[{given}] = {self.refer(run)}({taken})"], True
        self.dead = [self.names[value] for value in released if value in before]

    def source(self) -> str:
        attempt = None
        for value in self.graph.inputs:
            self.publish(value)
        if self.timed:
            self.lines.append(f"began = {self.refer(timing.now)}()")
        for nodes, is_replayed in replay.stretches(self.graph.nodes, self.replays):
            if attempt is None and any(Effect.WRITE in node.effects for node in nodes):
                attempt, self.lines = self.lines, []
            if is_replayed:
                self.replayed(nodes)
            else:
                self.step(*nodes)
        self.flush()
        if attempt is None:
            attempt, self.lines = self.lines, []
        return "\n".join(
            [
                f"def run(printouts, {', '.join(self.names[value] for value in self.graph.inputs)}):",
                "    try:",
                *(f"        {line}" for line in attempt or ["pass"]),
                "    except (RuntimeError, IndexError, ValueError, OverflowError) as error:",
                "        raise Abort(str(error)) from None",
                *(f"    {line}" for line in self.lines),
                f"    return [{', '.join(map(self.text, self.graph.outputs))}]",
            ]
        )


def _gives_list(node: Node) -> bool:
    return isinstance(result_types(node.op, node.args, node.kwargs), list)


def _run_regions(node: Node, bodies: Sequence[Callable[..., Any]], printouts: Printouts, *args: Any) -> Any:
    return run_control(node, [partial(body, printouts) for body in bodies], args)


class Program:
    """Takes inputs of exactly the graph's types, strides included. Its results have memory of their own."""

    def __init__(self, graph: Graph, timed: bool = False, replays: bool = True) -> None:
        with _compiling:
            writer = _Writer(graph, timed, replays)
            self.graph, self.source, self.arena_bytes = graph, writer.source(), len(writer.plan.arena)
        exec(compile(self.source, "<zoospore program>", "exec"), writer.scope)
        self.run: Callable[..., list[Any]] = writer.scope.pop("run")
        self.calls_library = any(n not in writer.native and n.op not in ops.VIEWS for n in graph.nodes)
        #: Threads that call one function would share its arena.
        self.lock = threading.Lock()
        #: The user's Python may call this program again, or wait for a thread that does.
        self._waits = Effect.HOST not in graph.effects
        if self._waits:
            _awaited.add(self)
        #: Gives the same program with the library's operators, for the calls that need those.
        self.substitute: Callable[[], Program] | None = None

    @forks.cached_property
    def _spare(self) -> "Program":
        return Program(self.graph)

    @forks.cached_property
    def _timed(self) -> Callable[..., list[Any]]:
        return Program(self.graph, timed=True).run

    def __call__(self, inputs: Sequence[Any], prints: bool = True) -> list[Any]:
        printouts: Printouts = []
        recording = self.calls_library and torch.is_grad_enabled()
        try:
            if not self._waits and self.lock.locked():
                return self._spare(inputs, prints)
            if recording:
                set_grad_enabled(False)
            with self.lock:
                results = (self.run if timing.listener is None else self._timed)(printouts, *inputs)
        except ops.Abort as abort:
            if self.substitute is None or str(abort) != ops.NOT_FINITE:
                raise
            return self.substitute()(inputs, prints)
        finally:
            if recording:
                set_grad_enabled(True)
        for show in printouts if prints else ():
            show()
        return results

    def logged(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """A call, of a graph without writes, that a recomputed block around it sees as one operator."""
        if not operator_log.is_recording():
            return self(inputs)
        repeatable = not self.graph.effects & (Effect.COLLECTIVE | Effect.HOST)
        return list(operator_log.one_step(self, inputs, partial(self, prints=False) if repeatable else None))


_awaited: WeakSet[Program] = WeakSet()


def _release_programs() -> None:
    """The threads that were running them are not in the child."""
    for program in _awaited:
        if program.lock.locked():
            program.lock.release()


forks.in_child(_release_programs)


def compile_graph(
    graph: Graph, layouts: Sequence[TensorType | None] | None = None, fusing: bool = True
) -> Program:
    """`layouts` are those wanted for the outputs; by default the ones that they have."""
    with _compiling, without_dispatch_modes(), torch.no_grad(), collector_paused():
        optimised = optimise(graph, layouts or [value.type for value in graph.outputs], fusing, SCHEDULE)
        # Inference ran kernels on tensors of full size, whose memory neither LLVM nor the arena reuses.
        kinds = (value.type for node in optimised.nodes for value in node.outputs)
        if sum(k.span for k in kinds if not k.symbol) >= _WORTH_TRIMMING_BYTES:
            heap.give_back_freed_memory()
        program = Program(optimised)
    if any(node.kwargs.get("reason") == ops.NOT_FINITE for node in optimised.walk()):
        program.substitute = cache(partial(compile_graph, graph, layouts, fusing=False))
    return program
