"""Interfaces that MindSpore calls experimental."""

# fmt: off
from zoospore._extensions.maps.parameter import MapParameter
from zoospore.experimental import optim
from zoospore.experimental._embeddings import HashEmbeddingLookup

__all__ = [
    "HashEmbeddingLookup", "MapParameter", "optim",
]
# fmt: on
