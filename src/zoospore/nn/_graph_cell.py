"""A graph that was loaded from a file, and the Cell that runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from numpy.typing import NDArray

from zoospore._cell.cell import Cell
from zoospore._core import nested, staging
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats.mindir import Declared

#: The arguments of each block that may run next, by its place in the routine. The last entry has the result.
Pending = tuple[object, ...]


class Step(NamedTuple):
    result: str
    #: A function, or the name of a routine.
    function: Callable[..., object] | str
    operands: tuple[str, ...]
    #: The values that no later step reads.
    spent: tuple[str, ...]


class Jump(NamedTuple):
    #: The value that has to be true; None for a block's last jump.
    test: str | None
    place: int
    arguments: tuple[str, ...]


class Block(NamedTuple):
    """After the steps, the first jump whose test holds is taken. One past the routine's end returns."""

    place: int
    inputs: tuple[str, ...]
    steps: list[Step]
    jumps: list[Jump]


class Loop(NamedTuple):
    """Neighbouring blocks, among which some jumps go backwards."""

    first: int
    last: int
    parts: list[Block | Loop]


class Routine(NamedTuple):
    """A function of the file, with those that it ends by calling. That is how MindIR says a loop."""

    parts: list[Block | Loop]
    length: int


@dataclass(frozen=True, eq=False)
class FuncGraph:
    """What `load` gives, for a `GraphCell` to run. Values are known by name."""

    inputs: dict[str, Declared]
    parameters: dict[str, tuple[str, NDArray[Any]]] = field(repr=False)
    constants: dict[str, Any] = field(repr=False)
    routines: dict[str, Routine] = field(repr=False)
    main: str = field(repr=False)


def _check_inputs(graph: FuncGraph, inputs: Sequence[Any]) -> None:
    if len(inputs) != len(graph.inputs) or not all(isinstance(given, Tensor) for given in inputs):
        kinds = [type(given).__name__ for given in inputs]
        raise TypeError(f"For 'GraphCell', the graph takes {len(graph.inputs)} Tensors, but got {kinds}.")
    for at, (given, (shape, dtype)) in enumerate(zip(inputs, graph.inputs.values(), strict=True)):
        if given.dtype is not dtype:
            raise TypeError(f"For 'GraphCell', input {at} was exported as {dtype}, but is {given.dtype}.")
        sizes = zip(shape, given.shape, strict=False)
        if shape != (-2,) and (len(shape) != given.ndim or any(a not in (-1, b) for a, b in sizes)):
            raise ValueError(
                f"For 'GraphCell', input {at} was exported with the shape {shape}, but has {given.shape}."
            )


class _Run:
    """One call of a graph. Its tests are plain `if` and `while`, so that graph mode makes regions of them."""

    def __init__(self, graph: FuncGraph, weights: Sequence[Tensor]) -> None:
        self.routines = graph.routines
        self.shared = graph.constants | dict(zip(graph.parameters, weights, strict=True))

    @staging.opaque
    def _steps(
        self, block: Block, arguments: Sequence[object]
    ) -> list[tuple[object, int, tuple[object, ...]]]:
        """Gives the jumps, with values for their names."""
        values = dict(zip(block.inputs, arguments, strict=True))

        def read(name: str) -> object:
            return values[name] if name in values else self.shared[name]

        for result, function, operands, spent in block.steps:
            if isinstance(function, str):
                values[result] = staging.callee(self.call)(function, tuple(map(read, operands)))
            else:
                values[result] = function(*map(read, operands))
            for name in spent:
                del values[name]
        return [(test is None or read(test), to, tuple(map(read, names))) for test, to, names in block.jumps]

    def _jump(self, jumps: Sequence[tuple[object, int, object]], pending: Pending) -> tuple[int, Pending]:
        test, place, arguments = jumps[0]
        if test:
            return place, (*pending[:place], arguments, *pending[place + 1 :])
        return self._jump(jumps[1:], pending)

    def _parts(self, parts: Sequence[Block | Loop], place: int, pending: Pending) -> tuple[int, Pending]:
        for part in parts:
            if isinstance(part, Loop):
                while (part.first <= place) & (place <= part.last):
                    place, pending = self._parts(part.parts, place, pending)
                continue
            arguments = pending[part.place]
            pending = (*pending[: part.place], staging.ANYTHING, *pending[part.place + 1 :])
            if arguments is not staging.ANYTHING and place == part.place:
                place, pending = self._jump(self._steps(part, cast(Pending, arguments)), pending)
        return place, pending

    def call(self, name: str, arguments: tuple[object, ...]) -> object:
        parts, length = self.routines[name]
        _, pending = self._parts(parts, 0, (arguments, *[staging.ANYTHING] * length))
        return cast(Pending, pending[length])[0]


@staging.opaque
def _run(graph: FuncGraph, weights: Sequence[Tensor], inputs: Any) -> Any:
    inputs = nested.flatten(inputs)[0]
    _check_inputs(graph, inputs)
    return staging.callee(_Run(graph, weights).call)(graph.main, tuple(inputs))


class GraphCell(Cell):
    """Runs a graph from `load`. Its weights are Parameters, which `params_init` may set by name."""

    def __init__(
        self,
        graph: FuncGraph,
        params_init: dict[str, Tensor] | None = None,
        obf_random_seed: int | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(graph, FuncGraph):
            raise TypeError(f"For 'GraphCell', expected a graph from load(), but got {type(graph).__name__}.")
        if obf_random_seed is not None:
            raise NotImplementedError("For 'GraphCell', 'obf_random_seed' is not supported.")
        given = {} if params_init is None else params_init
        if not isinstance(given, dict) or not all(
            isinstance(name, str) and isinstance(value, Tensor) for name, value in given.items()
        ):
            raise TypeError("For 'GraphCell', 'params_init' must be a dict from names to Tensors.")
        weights = [Parameter(Tensor(array), name=name) for name, array in graph.parameters.values()]
        for weight in weights:
            if weight.name in given:
                weight.set_data(given[weight.name])
        self.graph, self.weights = graph, ParameterTuple(weights)

    def construct(self, *inputs: Any) -> Any:
        return _run(self.graph, self.weights, inputs)
