"""Embeddings without a vocabulary."""

import sys

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps.parameter import MapParameter


class HashEmbeddingLookup(Cell):
    """A vector for any integer key, made when the key first comes. `max_norm` limits its length.

    The gradient has only the rows that were looked up, whatever `sparse` says.
    """

    def __init__(
        self,
        embedding_size: int,
        key_dtype: Type = dtypes.int32,
        param_init: str | float = "normal",
        sparse: bool = True,
        max_norm: float | None = None,
        permit_filter_value: int = 1,
        evict_filter_value: int = sys.maxsize,
    ) -> None:
        super().__init__()
        self.embedding_size = checks.integer(self.cls_name, "embedding_size", embedding_size, 1)
        self.sparse = sparse
        self.max_norm = None if max_norm is None else checks.positive(self.cls_name, "max_norm", max_norm)
        self.embedding_table = MapParameter(
            key_dtype=key_dtype,
            value_shape=embedding_size,
            default_value=param_init,
            permit_filter_value=permit_filter_value,
            evict_filter_value=evict_filter_value,
        )

    def construct(self, indices: Tensor) -> Tensor:
        vectors = self.embedding_table.get(indices)
        if self.max_norm is None:
            return vectors
        squares = (vectors * vectors).sum(-1, keepdims=True)
        limited: Tensor = vectors * self.max_norm / squares.clamp(min=self.max_norm**2).sqrt()
        return limited
