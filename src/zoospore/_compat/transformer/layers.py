"""The layers. Their Parameters have the names and layouts of published checkpoints."""

import math
from typing import Self

from zoospore import nn, ops
from zoospore._compat.transformer.configs import OpParallelConfig, default_dpmp_config
from zoospore._core.dtypes import Type, float16, float32
from zoospore._eager.tensor.initializers import initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor

__all__ = ["FeedForward", "MoE", "MultiHeadAttention", "_LayerNorm"]


class _LayerNorm(nn.Cell):
    def __init__(
        self, normalized_shape: tuple[int], eps: float = 1e-5, param_init_type: Type = float32
    ) -> None:
        super().__init__()
        self.gamma = Parameter(initializer("ones", normalized_shape, param_init_type), "gamma")
        self.beta = Parameter(initializer("zeros", normalized_shape, param_init_type), "beta")
        self.normalize = ops.LayerNorm(-1, -1, eps)

    def shard(self, strategy: tuple[tuple[int, ...]]) -> Self:  # type: ignore[override]
        self.normalize.shard((strategy[0], (1,), (1,)))
        return self

    def construct(self, x: Tensor) -> Tensor:
        return self.normalize(x, self.gamma.astype(x.dtype), self.beta.astype(x.dtype))[0]


class _Linear(nn.Cell):
    """Computes in the dtype of its input. With `transpose_b` the weight has a row for each output."""

    def __init__(self, inputs: int, outputs: int, transpose_b: bool, dtype: Type) -> None:
        super().__init__()
        shape = (outputs, inputs) if transpose_b else (inputs, outputs)
        self.weight = Parameter(initializer("normal", shape, dtype), "weight")
        self.bias = Parameter(initializer("zeros", outputs, dtype), "bias")
        self.transpose_b = transpose_b

    def construct(self, x: Tensor) -> Tensor:
        weight = self.weight.astype(x.dtype)
        return ops.matmul(x, weight.T if self.transpose_b else weight) + self.bias.astype(x.dtype)


class FeedForward(nn.Cell):
    """Two products in float16, around an activation. The compiler chooses how to split them."""

    def __init__(
        self,
        hidden_size: int,
        ffn_hidden_size: int,
        dropout_rate: float,
        hidden_act: str = "gelu",
        *,
        param_init_type: Type = float32,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        self.mapping = _Linear(hidden_size, ffn_hidden_size, False, param_init_type)
        self.projection = _Linear(ffn_hidden_size, hidden_size, False, param_init_type)
        self.activation, self.dropout = nn.get_activation(hidden_act), nn.Dropout(p=dropout_rate)

    def construct(self, x: Tensor) -> Tensor:
        output: Tensor = self.dropout(self.projection(self.activation(self.mapping(x.astype(float16)))))
        return output


class MultiHeadAttention(nn.Cell):
    """Takes `(batch, length, hidden)` or `(batch * length, hidden)`, and a mask with 1 for what is seen."""

    def __init__(
        self,
        batch_size: int,
        src_seq_length: int,
        tgt_seq_length: int,
        hidden_size: int,
        num_heads: int,
        hidden_dropout_rate: float = 0.1,
        attention_dropout_rate: float = 0.1,
        compute_dtype: Type = float16,
        softmax_compute_type: Type = float32,
        param_init_type: Type = float32,
        use_past: bool = False,
        parallel_config: OpParallelConfig = default_dpmp_config,
    ) -> None:
        super().__init__()
        if use_past:
            raise NotImplementedError("For 'MultiHeadAttention', zoospore does not offer use_past=True.")
        if hidden_size % num_heads:
            raise ValueError(f"For 'MultiHeadAttention', {num_heads} heads do not divide {hidden_size}.")
        self.src_seq_length, self.n_head, self.size_per_head = (
            src_seq_length,
            num_heads,
            hidden_size // num_heads,
        )
        self.dtype, self.softmax_dtype = compute_dtype, softmax_compute_type
        self.projection = _Linear(hidden_size, hidden_size, False, param_init_type)
        self.dense1, self.dense2, self.dense3 = (
            _Linear(hidden_size, hidden_size, True, param_init_type) for _ in range(3)
        )
        self.dropout = nn.Dropout(p=hidden_dropout_rate)
        self.prob_dropout = nn.Dropout(p=attention_dropout_rate)

    def _heads(self, dense: _Linear, x: Tensor, batch: int) -> Tensor:
        projected: Tensor = dense(x.astype(self.dtype))
        return projected.reshape(batch, -1, self.n_head, self.size_per_head).swapaxes(1, 2)

    def construct(
        self,
        query_tensor: Tensor,
        key_tensor: Tensor,
        value_tensor: Tensor,
        attention_mask: Tensor | None,
        key_past: None = None,
        value_past: None = None,
        batch_valid_length: None = None,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        if key_past is not None or value_past is not None or batch_valid_length is not None:
            raise TypeError("For 'MultiHeadAttention', a cache needs use_past=True.")
        shape = query_tensor.shape
        batch = shape[0] // self.src_seq_length if len(shape) == 2 else shape[0]
        query = self._heads(self.dense1, query_tensor, batch)
        key = self._heads(self.dense2, key_tensor, batch).swapaxes(2, 3)
        value = self._heads(self.dense3, value_tensor, batch)
        # Each factor takes half of the scale, so that the product stays within float16.
        scale = math.pow(self.size_per_head, -0.25)
        scores = ops.matmul(query * scale, key * scale).astype(self.softmax_dtype)
        if attention_mask is not None:
            scores = scores + (attention_mask.astype(scores.dtype)[:, None] - 1) * 10000
        probabilities = self.prob_dropout(ops.softmax(scores).astype(self.dtype))
        merged = ops.matmul(probabilities, value).swapaxes(1, 2).reshape(shape)
        return self.dropout(self.projection(merged)).astype(query_tensor.dtype), (key, value)


class MoE(nn.Cell):
    """Layers import this beside `FeedForward`, and build it only for several experts."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("zoospore does not offer parallel._transformer's MoE; use one expert.")
