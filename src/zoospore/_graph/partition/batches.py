"""When each rank loads a slice of the batch: the whole that is traced, and its part of the results."""

from collections.abc import Collection, Mapping, Sequence

from zoospore._distributed import layouts
from zoospore._distributed.annotations import ANNOTATE
from zoospore._distributed.layouts import Axes, Blocks, Spec, Split, count
from zoospore._graph.ir.graph import Graph, TensorType, Value
from zoospore._graph.partition.digits import in_blocks
from zoospore._graph.partition.propagation import following, whole

Shape = tuple[int, ...]


def splits_of(shapes: dict[int, Shape], strategy: str | Sequence[Blocks], ranks: int) -> dict[int, Split]:
    """What the tensors are slices of, under this dataset strategy."""
    if isinstance(strategy, str):
        strategy = [(ranks, *[1] * len(shape))[: len(shape)] for shape in shapes.values()]
    specs = layouts.dataset_specs(strategy, ranks)
    if len(specs) != len(shapes):
        # A strategy may leave out scalars, such as a loss scale.
        shapes = {at: shape for at, shape in shapes.items() if shape}
    if shapes and list(map(len, specs)) != list(map(len, shapes.values())):
        raise ValueError(
            f"'dataset_strategy' splits inputs into {[tuple(map(count, spec)) for spec in specs]} blocks, "
            f"but their shapes are {list(shapes.values())}."
        )
    return {
        at: Split(tuple(size * count(axes) for size, axes in zip(shape, spec, strict=True)), spec)
        for (at, shape), spec in zip(shapes.items(), specs, strict=False)
        if any(spec)
    }


def result_specs(
    results: Sequence[TensorType | None], alone: Sequence[TensorType | None], batches: Collection[Split]
) -> list[Spec]:
    """A rank gets the part of each result that belongs to its samples.

    `alone` are the results for its slices alone, so the dimensions that differ are those of the batch.
    """
    cuts: dict[int, Axes] = {count(axes): axes for split in batches for axes in split.spec if axes}
    cuts |= {count(split.spec[0]): split.spec[0] for split in batches if split.spec[0]}

    def spec(shape: Shape, local: TensorType | None) -> Spec:
        if local is None or len(local.shape) != len(shape):
            return ((),) * len(shape)
        unused = dict(cuts)
        pairs = zip(shape, local.shape, strict=True)
        return tuple(
            unused.pop(size // part, ()) if part and size % part == 0 else () for size, part in pairs
        )

    return [spec(kind.shape, local) if kind else () for kind, local in zip(results, alone, strict=True)]


def followed_specs(graph: Graph, batches: Mapping[Value, Split], results: int) -> list[Spec]:
    """The same for so many outputs, as far as the operators' rules can follow the samples."""
    specs = {value: (split.spec[0], *whole(value)[1:]) for value, split in batches.items()}
    for node in graph.nodes:
        made = [specs.get(node.args[0])] if node.op is ANNOTATE else following(node, specs).results
        specs |= {value: spec for value, spec in zip(node.outputs, made, strict=True) if spec and any(spec)}
    return [in_blocks(specs.get(value) or whole(value)) for value in graph.outputs[:results]]
