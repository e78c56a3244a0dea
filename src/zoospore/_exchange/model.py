"""What is written to a file: a graph, or one for each set of sizes that the network treats apart."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch

from zoospore._core import nested
from zoospore._graph.ir.graph import Graph, TensorType
from zoospore._graph.sizes.assumptions import Guard

#: A tensor that the network reads, with its name if it is a Parameter.
Weight = tuple[str | None, torch.Tensor]
#: A size that differs between variants.
_UNKNOWN = cast(int, None)


def identity_of(weight: Weight) -> Hashable:
    name, values = weight
    return name, values.data_ptr(), TensorType.of(values)


class Captured(NamedTuple):
    """The graph takes the tensors among the inputs, and then `weights`."""

    graph: Graph
    weights: list[Weight]
    #: How the graph's outputs are nested in the network's result.
    structure: nested.Structure


class Variant(NamedTuple):
    captured: Captured
    #: It suits the sizes that meet all guards of one of these.
    conditions: list[list[Guard]]


@dataclass
class Model:
    variants: list[Variant]
    #: The name of each of the inputs' symbols.
    names: dict[int, str]
    #: Whether there may be sizes that no variant suits. The file then tests for them.
    is_partial: bool

    @property
    def structure(self) -> nested.Structure:
        return self.variants[0].captured.structure

    @property
    def output_shapes(self) -> list[list[int]]:
        outputs = zip(*(variant.captured.graph.outputs for variant in self.variants), strict=True)
        columns = [zip(*(value.type.shape for value in values), strict=True) for values in outputs]
        return [[sizes[0] if len(set(sizes)) == 1 else _UNKNOWN for sizes in each] for each in columns]
