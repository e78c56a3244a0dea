"""Recurrent networks."""

from typing import Any

from zoospore._core import checks
from zoospore._eager.operators.nn import recurrent_operators
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops._primitive import Primitive


class LSTM(Primitive):
    """A stack of LSTM layers whose weights are packed into one Tensor."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        bidirectional: bool,
        dropout: float,
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        checks.flag(self.name, "has_bias", has_bias)
        checks.flag(self.name, "bidirectional", bidirectional)
        self.input_size = checks.integer(self.name, "input_size", input_size, 1)
        self.hidden_size = checks.integer(self.name, "hidden_size", hidden_size, 1)
        self.num_layers = checks.integer(self.name, "num_layers", num_layers, 1)
        self.dropout = checks.number_in(self.name, "dropout", dropout, 0, 1)
        checks.number_in(self.name, "proj_size", proj_size, 0, hidden_size - 1)
        self.has_bias, self.bidirectional, self.proj_size = has_bias, bidirectional, proj_size

    def __call__(self, input: Tensor, h: Tensor, c: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        sizes = self.input_size, self.hidden_size, self.proj_size
        return recurrent_operators.packed_layers(
            "LSTM", input, (h, c), w, sizes, self.num_layers, self.has_bias, self.bidirectional, self.dropout
        )


class _Restricted(Primitive):
    """A Primitive with attributes for which one value alone is defined."""

    def _only(self, argument: str, value: Any, supported: Any) -> Any:
        if value != supported:
            raise NotImplementedError(
                f"For '{self.name}', '{argument}' can only be {supported!r}, but got {value!r}."
            )
        return value


class DynamicRNN(_Restricted):
    """An LSTM layer that returns the states and gates of every step."""

    def __init__(
        self,
        cell_type: str = "LSTM",
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        use_peephole: bool = False,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        forget_bias: float = 0.0,
        is_training: bool = True,
    ) -> None:
        super().__init__()
        self.cell_type = checks.one_of(self.name, "cell_type", cell_type, ("LSTM",))
        self.direction = checks.one_of(self.name, "direction", direction, ("UNIDIRECTIONAL",))
        self.activation = checks.one_of(self.name, "activation", activation, ("tanh",))
        self.cell_depth = self._only("cell_depth", cell_depth, 1)
        self.use_peephole = self._only("use_peephole", use_peephole, False)
        self.keep_prob = self._only("keep_prob", keep_prob, 1.0)
        self.num_proj = self._only("num_proj", num_proj, 0)
        self.time_major = self._only("time_major", time_major, True)
        self.cell_clip, self.forget_bias, self.is_training = cell_clip, forget_bias, is_training

    def __call__(
        self, x: Tensor, w: Tensor, b: Tensor, seq_length: Tensor | None, init_h: Tensor, init_c: Tensor
    ) -> tuple[Tensor, ...]:
        return recurrent_operators.dynamic_rnn(
            x, w, b, seq_length, init_h, init_c, self.forget_bias, self.cell_clip
        )


class BasicLSTMCell(_Restricted):
    """One step of an LSTM: c, h, the four gates and tanh(c)."""

    def __init__(
        self,
        keep_prob: float = 1.0,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: str = "tanh",
    ) -> None:
        super().__init__()
        self.keep_prob, self.forget_bias = self._only("keep_prob", keep_prob, 1.0), forget_bias
        self.state_is_tuple = self._only("state_is_tuple", state_is_tuple, True)
        self.activation = checks.one_of(self.name, "activation", activation, ("tanh",))

    def __call__(self, x: Tensor, h: Tensor, c: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        return recurrent_operators.basic_lstm_cell(x, h, c, w, b, self.forget_bias)


class DynamicGRUV2(_Restricted):
    """A GRU layer that returns the state and gates of every step."""

    def __init__(
        self,
        direction: str = "UNIDIRECTIONAL",
        cell_depth: int = 1,
        keep_prob: float = 1.0,
        cell_clip: float = -1.0,
        num_proj: int = 0,
        time_major: bool = True,
        activation: str = "tanh",
        gate_order: str = "rzh",
        reset_after: bool = True,
        is_training: bool = True,
    ) -> None:
        super().__init__()
        self.direction = checks.one_of(self.name, "direction", direction, ("UNIDIRECTIONAL",))
        self.activation = checks.one_of(self.name, "activation", activation, ("tanh",))
        self.gate_order = checks.one_of(self.name, "gate_order", gate_order, ("rzh", "zrh"))
        self.cell_depth = self._only("cell_depth", cell_depth, 1)
        self.keep_prob = self._only("keep_prob", keep_prob, 1.0)
        self.cell_clip = self._only("cell_clip", cell_clip, -1.0)
        self.num_proj = self._only("num_proj", num_proj, 0)
        self.time_major = self._only("time_major", time_major, True)
        self.reset_after, self.is_training = reset_after, is_training

    def __call__(
        self,
        x: Tensor,
        weight_input: Tensor,
        weight_hidden: Tensor,
        bias_input: Tensor | None,
        bias_hidden: Tensor | None,
        seq_length: Tensor | None,
        init_h: Tensor,
    ) -> tuple[Tensor, ...]:
        weights, biases = (weight_input, weight_hidden), (bias_input, bias_hidden)
        return recurrent_operators.dynamic_gru(
            x, weights, biases, seq_length, init_h, self.gate_order, self.reset_after
        )
