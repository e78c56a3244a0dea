"""When each rank loads a slice of the batch: the whole that is traced, and its part of the results."""

from collections.abc import Collection, Sequence
from typing import Any

from zoospore._distributed import groups, layouts
from zoospore._distributed.layouts import Axes, Spec, Split, count
from zoospore._graph.ir.graph import TensorType

Shape = tuple[int, ...]


def splits_of(shapes: dict[int, Shape], strategy: Any) -> dict[int, Split]:
    """What the tensors are slices of, under this dataset strategy."""
    ranks = groups.place().size
    if strategy == "data_parallel":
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
    results: Sequence[TensorType | None],
    alone: Sequence[TensorType | None] | None,
    batches: Collection[Split],
    gradients: Collection[Shape],
) -> list[Spec]:
    """A rank gets the part of each result that belongs to its samples.

    `alone` are the results for its slices alone, so the dimensions that differ are those of the batch. A
    program that insists on the whole batch has none; then a first dimension of the batch's size counts,
    except in the shapes that the weights' `gradients` have.
    """
    rows = {split.shape[0]: split.spec[0] for split in batches if split.spec[0]}
    cuts: dict[int, Axes] = {count(axes): axes for split in batches for axes in split.spec if axes}
    cuts |= {count(axes): axes for axes in rows.values()}

    def spec(shape: Shape, local: TensorType | None) -> Spec:
        if local is None or len(local.shape) != len(shape):
            first = rows.get(shape[0], ()) if shape and shape not in gradients else ()
            return (first, *[()] * len(shape))[: len(shape)]
        unused = dict(cuts)
        pairs = zip(shape, local.shape, strict=True)
        return tuple(
            unused.pop(size // part, ()) if part and size % part == 0 else () for size, part in pairs
        )

    if alone is None or len(alone) != len(results):
        alone = [None] * len(results)
    return [spec(kind.shape, local) if kind else () for kind, local in zip(results, alone, strict=True)]
