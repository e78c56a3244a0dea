"""One record for each graph operator, by family. Importing a family defines its records."""

from zoospore._graph.operators import (
    activations,
    arithmetic,
    attention,
    convolutions,
    creation,
    draws,
    indexing,
    losses,
    movement,
    normalization,
    pooling,
    primitives,
    products,
    reductions,
    resizing,
)

__all__ = [
    "activations",
    "arithmetic",
    "attention",
    "convolutions",
    "creation",
    "draws",
    "indexing",
    "losses",
    "movement",
    "normalization",
    "pooling",
    "primitives",
    "products",
    "reductions",
    "resizing",
]
