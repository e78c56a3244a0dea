"""Tables of vectors."""

from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import embeddings
from zoospore._eager.tensor.initializers import Normal, initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor


class Embedding(Cell):
    """Looks up a trained vector for each index: `embedding_table[ids]`.

    Args:
        vocab_size, embedding_size: the number of vectors, and the length of each.
        use_one_hot: whether an index outside the table gives zeros, as a product with one-hot rows would.
        embedding_table: what `initializer` takes. "normal" has a deviation of 0.01.
        dtype: that of the table.
        padding_idx: a row that starts at zero. Unlike in `mint.nn.Embedding`, it is trained like the others.

    Inputs:
        ids: integers of any shape, from 0 to `vocab_size - 1`.

    Outputs:
        (*ids.shape, embedding_size).

    Examples:
        >>> layer = nn.Embedding(3, 2, embedding_table=Tensor([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]))
        >>> layer(Tensor([2, 0])).tolist()
        [[4.0, 5.0], [0.0, 1.0]]
    """

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Any = "normal",
        dtype: Type = dtypes.float32,
        padding_idx: int | None = None,
    ) -> None:
        super().__init__()
        checks.flag("Embedding", "use_one_hot", use_one_hot)
        self.vocab_size = checks.integer("Embedding", "vocab_size", vocab_size, 1)
        self.embedding_size = checks.integer("Embedding", "embedding_size", embedding_size, 1)
        self.use_one_hot, self.dtype, self.padding_idx = use_one_hot, dtype, padding_idx
        self.embedding_table = Parameter(initializer(embedding_table, (vocab_size, embedding_size), dtype))
        if padding_idx is not None:
            checks.number_in("Embedding", "padding_idx", padding_idx, 0, vocab_size - 1)
            self.embedding_table[padding_idx] = 0

    def construct(self, ids: Tensor) -> Tensor:
        return embeddings.look_up(self.embedding_table, ids, self.use_one_hot)

    def extend_repr(self) -> str:
        return (
            f"vocab_size={self.vocab_size}, embedding_size={self.embedding_size}, "
            f"use_one_hot={self.use_one_hot}, embedding_table={self.embedding_table}, "
            f"dtype={self.dtype}, padding_idx={self.padding_idx}"
        )


class EmbeddingExt(Cell):
    """Looks up a trained vector for each index: `weight[input]`. This is `mint.nn.Embedding`.

    Args:
        num_embeddings, embedding_dim: the number of vectors, and the length of each.
        padding_idx: a row that gets no gradient. It starts at zero unless `_weight` is given.
        max_norm: a row that is looked up is first scaled down to this norm, in `weight` itself.
        norm_type: the power of that norm.
        scale_grad_by_freq: whether a row's gradient is divided by how often the input names it.
        sparse: must be False.
        _weight: the table to start from. By default it is standard normal.
        _freeze: whether the table is left out of training.
        dtype: that of the table; float32 for None.

    Inputs:
        input: integers of any shape, from 0 to `num_embeddings - 1`.

    Outputs:
        (*input.shape, embedding_dim).

    Examples:
        >>> vectors = mint.nn.Embedding(10, 3, padding_idx=0)(Tensor([[7, 0]]))
        >>> vectors.shape, vectors[0, 1].tolist()
        ((1, 2, 3), [0.0, 0.0, 0.0])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        if sparse:
            raise ValueError("For 'Embedding', 'sparse' must be False: gradients are dense.")
        self.num_embeddings = checks.integer("Embedding", "num_embeddings", num_embeddings, 0)
        self.embedding_dim = checks.integer("Embedding", "embedding_dim", embedding_dim, 0)
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq, self.sparse, self.dtype = scale_grad_by_freq, sparse, dtype or dtypes.float32
        table = initializer(
            Normal(1.0) if _weight is None else _weight, (num_embeddings, embedding_dim), self.dtype
        )
        self.weight = Parameter(table, requires_grad=not _freeze)
        if padding_idx is not None:
            row = embeddings.padding_row("Embedding", padding_idx, num_embeddings)
            if _weight is None:
                self.weight[row] = 0

    def construct(self, input: Tensor) -> Tensor:
        return embeddings.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        )

    def extend_repr(self) -> str:
        return (
            f"num_embeddings={self.num_embeddings}, embedding_dim={self.embedding_dim}, "
            f"padding_idx={self.padding_idx}, max_norm={self.max_norm}, norm_type={self.norm_type}, "
            f"scale_grad_by_freq={self.scale_grad_by_freq}, dtype={self.dtype}"
        )


class EmbeddingLookup(Cell):
    """A table of vectors. With the target "CPU", an index outside it gives zeros.

    The table lives whole on the current device and its gradient is dense, whatever the settings ask for.
    """

    BATCH_SLICE = "batch_slice"
    FIELD_SLICE = "field_slice"
    TABLE_ROW_SLICE = "table_row_slice"
    TABLE_COLUMN_SLICE = "table_column_slice"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Any = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: tuple[int, ...] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        checks.flag("EmbeddingLookup", "sparse", sparse)
        name = type(self).__name__
        self.vocab_size = checks.integer(name, "vocab_size", vocab_size, 1)
        self.embedding_size = checks.integer(name, "embedding_size", embedding_size, 1)
        self.target, self.sparse = checks.one_of(name, "target", target, ("CPU", "DEVICE")), sparse
        modes = self.BATCH_SLICE, self.FIELD_SLICE, self.TABLE_ROW_SLICE, self.TABLE_COLUMN_SLICE
        checks.one_of(name, "slice_mode", slice_mode, modes)
        if target == "CPU" and not sparse:
            raise ValueError(f"For '{name}', the target 'CPU' needs 'sparse' to be True.")
        self.max_norm = None if max_norm is None else checks.number_in(name, "max_norm", max_norm, 0)
        self.embedding_table = Parameter(initializer(param_init, (vocab_size, embedding_size), dtype))

    def construct(self, indices: Tensor) -> Tensor:
        return embeddings.look_up(self.embedding_table, indices, self.target == "CPU", self.max_norm)


class MultiFieldEmbeddingLookup(EmbeddingLookup):
    """Looks up weighted vectors, and pools those of each field by `operator`."""

    OPERATOR_SUM = "SUM"
    OPERATOR_MEAN = "MEAN"
    OPERATOR_MAX = "MAX"

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        field_size: int,
        param_init: Any = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        feature_num_list: tuple[int, ...] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
        operator: str = "SUM",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__(
            vocab_size,
            embedding_size,
            param_init,
            target,
            slice_mode,
            feature_num_list,
            max_norm,
            sparse,
            dtype,
        )
        self.field_size = checks.integer("MultiFieldEmbeddingLookup", "field_size", field_size, 1)
        self.operator = checks.one_of(
            "MultiFieldEmbeddingLookup", "operator", operator, ("SUM", "MEAN", "MAX")
        )

    def construct(self, input_indices: Tensor, input_values: Tensor, field_ids: Tensor) -> Tensor:  # type: ignore[override]
        vectors = super().construct(input_indices)
        return embeddings.pool_fields(vectors, input_values, field_ids, self.field_size, self.operator)
