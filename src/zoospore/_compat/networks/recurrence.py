"""Stacks of recurrent layers whose weights are packed as cuDNN packs them."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._core.holder import unwrap
from zoospore._eager.operators.nn import recurrent_operators
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

__all__ = ["GRUV2", "LSTMV2", "CudnnGRU"]


class _Stack(Primitive):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        bidirectional: bool,
        dropout: float,
        is_train: bool = True,
    ) -> None:
        super().__init__()
        self.input_size = checks.integer(self.name, "input_size", input_size, 1)
        self.hidden_size = checks.integer(self.name, "hidden_size", hidden_size, 1)
        self.num_layers = checks.integer(self.name, "num_layers", num_layers, 1)
        self.dropout = checks.number_in(self.name, "dropout", dropout, 0, 1)
        self.has_bias, self.bidirectional, self.is_train = has_bias, bidirectional, is_train

    def _run(
        self, cell: str, input: Tensor, states: Sequence[Tensor], w: Tensor, lengths: Tensor | None
    ) -> tuple[Tensor, ...]:
        checks.same_dtype(self.name, *[unwrap(self.name, each) for each in (input, *states, w)])
        return recurrent_operators.packed_layers(
            cell, input, states, w, (self.input_size, self.hidden_size, 0), self.num_layers, self.has_bias,
            self.bidirectional, self.dropout if self.is_train else 0.0, lengths,
        )  # fmt: skip


class CudnnGRU(_Stack):
    def __call__(self, input: Tensor, h: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        return self._run("GRU", input, [h], w, None)


class GRUV2(_Stack):
    def __call__(self, input: Tensor, h: Tensor, w: Tensor, seq_lengths: Tensor) -> tuple[Tensor, ...]:
        return self._run("GRU", input, [h], w, seq_lengths)


class LSTMV2(_Stack):
    def __call__(
        self, input: Tensor, h: Tensor, c: Tensor, w: Tensor, seq_lengths: Tensor
    ) -> tuple[Tensor, ...]:
        return self._run("LSTM", input, [h, c], w, seq_lengths)
