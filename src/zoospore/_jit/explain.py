"""`explain`: what the compiler makes of a call."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence, Sized
from functools import partial
from itertools import pairwise

from zoospore._core import nested, staging
from zoospore._eager.tensor.tensor import Tensor
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph
from zoospore._graph.ir.printer import as_python
from zoospore._graph.runtime.driver import programs_of
from zoospore._graph.runtime.program import Runnable
from zoospore._jit import composites, fallback, faults
from zoospore._jit.breaks.learning import unsettled_reason
from zoospore._jit.distribution.calls import trace_for_this_rank
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import History
from zoospore._jit.frontend.locations import Contents, Location
from zoospore._jit.frontend.survey import SKIPPED
from zoospore._jit.frontend.terms import Break, Terms
from zoospore._jit.frontend.tracer import Failure, Trace
from zoospore._jit.jit import declaration_of
from zoospore._jit.variant import Variant

Function = Callable[..., object]


def _summary(program: Runnable) -> list[str]:
    graph, library_calls, arena_bytes = program.described()
    kernels = [node for node in graph.walk() if node.op is ops.FUSED]
    fused = {member for node in kernels for member in node.regions[0].nodes}
    calls = Counter(str(node.op).split(".")[:2][-1] for node in library_calls)
    listed = ", ".join(f"{count} {call}" for call, count in calls.most_common())
    return [
        f"# Fused kernels: {len(kernels)}, of {len(fused)} operators",
        f"# Generated products: {sum(node.op is ops.CONTRACT for node in graph.walk())}",
        f"# Library calls: {calls.total()}{f' ({listed})' if listed else ''}",
        f"# Planned memory: {'depends on values' if arena_bytes is None else f'{arena_bytes} bytes'}",
        as_python(graph),
    ]


def _tensors_of(function: Function, /, *args: object, **kwargs: object) -> list[Tensor]:
    """A survey's result may hold anything."""
    result = staging.callee(function, mixed=True)(*args, **kwargs)
    return [leaf for leaf in nested.flatten(result)[0] if isinstance(leaf, Tensor)]


def _parts(graph: Graph, cuts: Sequence[int]) -> Iterator[tuple[int, Graph]]:
    """The graphs between these positions, each with where it ends. What nothing uses goes to a break."""
    last_use = {value: at for at, node in enumerate(graph.nodes) for value in node.operands}
    last_use |= dict.fromkeys(graph.outputs, len(graph.nodes))
    for start, end in pairwise(sorted({0, *cuts, len(graph.nodes)})):
        if nodes := graph.nodes[start:end]:
            made = dict.fromkeys(value for node in nodes for value in node.outputs)
            operands = (value for node in nodes for value in node.operands)
            inputs = dict.fromkeys(
                value for value in operands if value not in made and value.constant is None
            )
            unused = end if end in cuts else 0
            yield (
                end,
                Graph([*inputs], nodes, [value for value in made if last_use.get(value, unused) >= end]),
            )


def _graphs_between(trace: Trace, breaks: Sequence[Break]) -> Iterator[str]:
    cuts = {each.position: each for each in reversed(breaks) if each.ends_graph}
    for end, part in _parts(trace.graph, [*cuts]):
        yield f"\n# The graph up to {fallback.where(cuts[end].location) if end in cuts else 'the end'}"
        programs = programs_of(
            part, partial(composites.expand_unsupported, part), None, [], faults.reason_for
        )
        yield from _summary(programs.at(tuple(trace.symbols.assumptions.values)))


def _listed(name: str, breaks: Sequence[Break]) -> Iterator[str]:
    by_line = {each.location: each for each in breaks if each.counts and SKIPPED not in each.reason}
    yield f"# '{name}' has {len(by_line)} break{'s' * (len(by_line) != 1)}."
    for location, each in by_line.items():
        yield f"# {fallback.where(location)}"
        yield f"#     {each.reason}{'' if each.ends_graph else '; the graph calls Python for it'}."
    if skipped := [each.location for each in breaks if each.ends_graph and each.location not in by_line]:
        yield "# These lines need what a break gives, and so could not be followed. They may hold more:"
        yield from (f"#     {fallback.where(location)}" for location in dict.fromkeys(skipped))


def _is_growing(place: Location, new: object) -> bool:
    """Calls show what never settles. One trace can only tell of a list that it reads and makes longer."""
    is_list = isinstance(place, Contents) and isinstance(place.owner, list | deque)
    return is_list and isinstance(new, Sized) and len(new) > len(place.owner)


class _Inquiry:
    """The traces of one call."""

    def __init__(self, function: Function, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self.name = getattr(function, "__qualname__", type(function).__name__)
        self._function, self._args, self._kwargs, self._terms = function, args, kwargs, Terms()

    def trace(self, surveying: bool) -> tuple[Trace | Failure, list[Break]]:
        terms, function = self._terms, partial(_tensors_of, self._function) if surveying else self._function
        terms.surveying, arguments = surveying, Arguments(self._args, self._kwargs)
        with terms.applied() as findings:
            opener = History(declaration_of(self._function))
            _, traced = trace_for_this_rank(self.name, function, arguments, adopting=False, opener=opener)
        changed = traced.unsettled if isinstance(traced, Trace) else {}
        if growing := [place for place, new in changed.items() if _is_growing(place, new)]:
            terms.changing |= {place: unsettled_reason(place) for place in growing}
            return self.trace(surveying)
        return traced, findings.breaks


def explain(function: Function, *args: object, **kwargs: object) -> str:
    """Shows what the compiler makes of a call. MindSpore has no such function.

    The function is traced but not run, so no Parameter, attribute, file or random state changes.

    Args:
        function: a function or a Cell, compiled or not.
        *args, **kwargs: the arguments of the call.

    Returns:
        The text of the optimised graph, with counts of its kernels, library calls and memory. If some lines
        cannot be compiled, it lists those breaks with their reasons, and the graphs between them.

    Examples:
        >>> def affine(x):
        ...     return 2 * x + 1
        >>> print(ms.explain(affine, Tensor([1.0, 2.0])))
        # 'affine' compiles with no fallback.
        # Fused kernels: 1, of 2 operators
        ...
    """
    inquiry = _Inquiry(function, args, kwargs)
    name, (whole, breaks) = inquiry.name, inquiry.trace(surveying=False)
    if isinstance(whole, Trace):
        has_breaks = any(each.counts for each in breaks)
        heading = _listed(name, breaks) if has_breaks else [f"# '{name}' compiles with no fallback."]
        return "\n".join([*heading, *whole.plan(), *_summary(Variant(whole).program)])
    traced, breaks = inquiry.trace(surveying=True)
    if not any(each.ends_graph for each in breaks):
        if whole.raised or whole.aborted:
            return f"Fallback: {fallback.describe(name, whole)}"
        breaks.append(Break(whole.reason, whole.location, ends_graph=True))
    if isinstance(traced, Trace):
        return "\n".join([*_listed(name, breaks), *_graphs_between(traced, breaks)])
    end = f"# The search for more ended at {fallback.where(traced.location)}", f"#     {traced.reason}."
    return "\n".join([*_listed(name, breaks), *end])
