"""A graph that was loaded from a file, and the Cell that runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from zoospore._cell.cell import Cell
from zoospore._core import nested, staging
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats.mindir import Declared


class Step(NamedTuple):
    result: str
    function: Callable[..., Any]
    operands: tuple[str, ...]
    #: The values that no later step reads.
    spent: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FuncGraph:
    """What `load` gives, for a `GraphCell` to run. Values are known by name."""

    inputs: dict[str, Declared]
    parameters: dict[str, tuple[str, NDArray[Any]]] = field(repr=False)
    constants: dict[str, Any] = field(repr=False)
    steps: list[Step] = field(repr=False)
    output: str = field(repr=False)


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


@staging.opaque
def _run(graph: FuncGraph, weights: Sequence[Tensor], inputs: Any) -> Any:
    inputs = nested.flatten(inputs)[0]
    _check_inputs(graph, inputs)
    values = graph.constants | dict(zip([*graph.parameters, *graph.inputs], [*weights, *inputs], strict=True))
    for result, function, operands, spent in graph.steps:
        values[result] = function(*(values[name] for name in operands))
        for name in spent:
            del values[name]
    return values[graph.output]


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
