"""Recurrent layers and their cells. Every weight starts uniform within `1 / sqrt(hidden_size)`."""

from collections.abc import Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.nn import recurrence
from zoospore._eager.tensor.initializers import Uniform, initializer
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor


def _weight(name: str, gates: int, hidden_size: int, columns: Sequence[int], dtype: Type) -> Parameter:
    return Parameter(initializer(Uniform(hidden_size**-0.5), (gates * hidden_size, *columns), dtype), name)


def _plain_mode(operator: str, nonlinearity: str) -> str:
    return "RNN_" + checks.one_of(operator, "nonlinearity", nonlinearity, ("tanh", "relu")).upper()


class _RNNBase(Cell):
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        has_bias: bool,
        batch_first: bool,
        dropout: float,
        bidirectional: bool,
        dtype: Type,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        self.input_size = checks.integer(name, "input_size", input_size, 1)
        self.hidden_size = checks.integer(name, "hidden_size", hidden_size, 1)
        self.num_layers = checks.integer(name, "num_layers", num_layers, 1)
        self.dropout = checks.number_in(name, "dropout", dropout, 0, 1)
        if dropout == 1:
            raise ValueError(f"For '{name}', 'dropout' must be below 1.")
        self.mode, self.has_bias = mode, has_bias
        self.batch_first, self.bidirectional = bool(batch_first), bool(bidirectional)
        sides = ("", "_reverse") if bidirectional else ("",)
        widths = {
            f"l{layer}{side}": hidden_size * len(sides) if layer else input_size
            for layer in range(num_layers)
            for side in sides
        }
        self.w_ih_list = self._register_all("weight_ih", {at: [width] for at, width in widths.items()}, dtype)
        self.w_hh_list = self._register_all("weight_hh", {at: [hidden_size] for at in widths}, dtype)
        self.b_ih_list = self._register_all("bias_ih", {at: [] for at in widths if has_bias}, dtype)
        self.b_hh_list = self._register_all("bias_hh", {at: [] for at in widths if has_bias}, dtype)

    def _register_all(self, kind: str, columns: dict[str, list[int]], dtype: Type) -> ParameterTuple:
        gates = recurrence.GATES[self.mode]
        members = [
            _weight(f"{kind}_{at}", gates, self.hidden_size, sizes, dtype) for at, sizes in columns.items()
        ]
        for member in members:
            self.insert_param_to_cell(member.name, member)
        return ParameterTuple(members)

    def construct(self, x: Tensor, hx: Any = None, seq_length: Tensor | None = None) -> tuple[Tensor, Any]:
        """The outputs, which are zero past each `seq_length`, and every layer's last state."""
        parameters = self.w_ih_list, self.w_hh_list, self.b_ih_list, self.b_hh_list
        dropout = self.dropout if self.training else 0.0
        return recurrence.recurrent(
            self.mode, x, hx, seq_length, parameters, self.bidirectional, self.batch_first, dropout
        )


class RNN(_RNNBase):
    """A stack of Elman layers."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = dtypes.float32,
    ) -> None:
        mode = _plain_mode("RNN", nonlinearity)
        super().__init__(
            mode, input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional, dtype
        )


class LSTM(_RNNBase):
    """A stack of long short-term memory layers, run over whole sequences.

    At each step a layer computes, from its input `x` and its state `(h, c)`:

        i, f, g, o = split(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Args:
        input_size, hidden_size: the length of `x`, and that of `h` and `c`.
        num_layers: how many layers there are. Each reads the `h` of the one below.
        has_bias: whether there are biases.
        batch_first: whether the input and the output have the batch before the time. The state never has.
        dropout: the probability to drop an element between two layers, in training.
        bidirectional: whether each layer also reads backwards. D below is then 2, and else 1.
        dtype: that of the Parameters.

    Inputs:
        x: (T, N, input_size).
        hx: the first `(h, c)`, each (D * num_layers, N, hidden_size); zeros for None.
        seq_length: (N,), the real length of each sequence. The output is zero past it.

    Outputs:
        `(output, (h, c))`. The output is the top layer's `h` at each step, (T, N, D * hidden_size), and the
        state is every layer's last.

    Examples:
        >>> output, (h, c) = nn.LSTM(3, 4, batch_first=True, bidirectional=True)(ops.ones((1, 5, 3)))
        >>> output.shape, h.shape
        ((1, 5, 8), (2, 1, 4))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__(
            "LSTM", input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional, dtype
        )


class GRU(_RNNBase):
    """A stack of gated recurrent layers."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__(
            "GRU", input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional, dtype
        )


class RNNCellBase(Cell):
    """The weights of a cell that has `num_chunks` gates."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool, num_chunks: int, dtype: Type = dtypes.float32
    ) -> None:
        super().__init__()
        checks.flag(type(self).__name__, "has_bias", has_bias)
        self.input_size = checks.integer(type(self).__name__, "input_size", input_size, 1)
        self.hidden_size = checks.integer(type(self).__name__, "hidden_size", hidden_size, 1)
        self.has_bias = has_bias
        self.weight_ih = _weight("weight_ih", num_chunks, hidden_size, [input_size], dtype)
        self.weight_hh = _weight("weight_hh", num_chunks, hidden_size, [hidden_size], dtype)
        self.bias_ih = _weight("bias_ih", num_chunks, hidden_size, [], dtype) if has_bias else None
        self.bias_hh = _weight("bias_hh", num_chunks, hidden_size, [], dtype) if has_bias else None

    def reset_parameters(self) -> None:
        """Draws the weights anew."""
        for weight in self.get_parameters():
            weight.set_data(initializer(Uniform(self.hidden_size**-0.5), weight.shape, weight.dtype))

    def _step(self, mode: str, x: Tensor, hx: Any) -> Any:
        return recurrence.recurrent_cell(
            mode, x, hx, (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        )


class RNNCell(RNNCellBase):
    """One step of an Elman layer."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 1, dtype)
        self.nonlinearity, self.mode = nonlinearity, _plain_mode("RNNCell", nonlinearity)

    def construct(self, x: Tensor, hx: Tensor) -> Any:
        return self._step(self.mode, x, hx)


class LSTMCell(RNNCellBase):
    """One step of an LSTM, from one pair (h, c) to the next."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Type = dtypes.float32
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 4, dtype)

    def construct(self, x: Tensor, hx: tuple[Tensor, Tensor]) -> Any:
        return self._step("LSTM", x, hx)


class GRUCell(RNNCellBase):
    """One step of a gated recurrent layer."""

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: Type = dtypes.float32
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 3, dtype)

    def construct(self, x: Tensor, hx: Tensor) -> Any:
        return self._step("GRU", x, hx)
