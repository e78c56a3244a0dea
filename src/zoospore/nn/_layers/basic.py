"""Dense and layers that only reshape."""

import math
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.shape import shapes
from zoospore._eager.tensor.initializers import Uniform, initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.activations import get_activation


def weight_for(name: str, init: Any, shape: tuple[int, ...], fan_in: int, dtype: Type) -> Parameter:
    """By default uniform within `1 / sqrt(fan_in)`."""
    return Parameter(
        initializer(Uniform(1 / math.sqrt(fan_in)) if init is None else init, shape, dtype), name
    )


class Dense(Cell):
    """A fully connected layer: `activation(x @ weight.T + bias)`.

    Args:
        in_channels, out_channels: the last size of the input and of the output. `weight` is (out_channels,
            in_channels).
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(in_channels)`.
        has_bias: whether there is a `bias`.
        activation: a Cell, a Primitive, a name such as "relu", or None.
        dtype: that of the Parameters.

    Inputs:
        x: (..., in_channels).

    Outputs:
        (..., out_channels).

    Examples:
        >>> layer = nn.Dense(3, 2, weight_init="ones", bias_init="zeros")
        >>> layer(Tensor([[1.0, 2.0, 3.0]])).tolist()
        [[6.0, 6.0]]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Type = dtypes.float32,
    ) -> None:
        super().__init__()
        checks.flag("Dense", "has_bias", has_bias)
        self.in_channels = checks.integer("Dense", "in_channels", in_channels, 1)
        self.out_channels = checks.integer("Dense", "out_channels", out_channels, 1)
        self.has_bias = has_bias
        self.weight = weight_for("weight", weight_init, (out_channels, in_channels), in_channels, dtype)
        self.bias = weight_for("bias", bias_init, (out_channels,), in_channels, dtype) if has_bias else None
        self.activation = get_activation(activation, "Dense") if isinstance(activation, str) else activation
        if not (self.activation is None or callable(self.activation)):
            raise TypeError(
                f"For 'Dense', 'activation' must be a name, a Cell or a Primitive, but got {activation!r}."
            )
        # For subclasses with a `construct` of their own.
        self.matmul, self.bias_add = ops.MatMul(transpose_b=True), ops.BiasAdd()
        self.reshape, self.shape_op = ops.Reshape(), ops.Shape()
        self.activation_flag = self.activation is not None

    def construct(self, x: Tensor) -> Any:
        y = products.dense(x, self.weight, self.bias)
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        return (
            text
            + ", has_bias=True" * self.has_bias
            + f", activation={self.activation}" * (self.activation is not None)
        )


class Linear(Cell):
    """A fully connected layer with PyTorch's argument names: `x @ weight.T + bias`.

    Args:
        in_features, out_features: the last size of the input and of the output. `weight` is (out_features,
            in_features).
        bias: whether there is a `bias`.
        weight_init, bias_init: what `initializer` takes. None is uniform within `1 / sqrt(in_features)`.
        dtype: that of the Parameters; float32 for None.

    Inputs:
        x: (..., in_features).

    Outputs:
        (..., out_features).

    Examples:
        >>> mint.nn.Linear(3, 5)(mint.ones((2, 4, 3))).shape
        (2, 4, 5)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Type | None = None,
    ) -> None:
        super().__init__()
        checks.flag("Linear", "bias", bias)
        self.in_features = checks.integer("Linear", "in_features", in_features, 1)
        self.out_features = checks.integer("Linear", "out_features", out_features, 1)
        self.has_bias, dtype = bias, dtype or dtypes.float32
        self.weight = weight_for("weight", weight_init, (out_features, in_features), in_features, dtype)
        self.bias = weight_for("bias", bias_init, (out_features,), in_features, dtype) if bias else None

    def construct(self, x: Tensor) -> Tensor:
        return products.dense(x, self.weight, self.bias)

    def extend_repr(self) -> str:
        text = f"input_features={self.in_features}, output_features={self.out_features}"
        return text + ", has_bias=True" * bool(self.has_bias)


class Flatten(Cell):
    """Merges a range of axes into one: by default all but the first.

    Args:
        start_dim, end_dim: the first and the last axis to merge.

    Inputs:
        x: a Tensor that has those axes.

    Outputs:
        The same elements in the same order, with the product of those sizes in their place.

    Examples:
        >>> nn.Flatten()(ops.ones((2, 3, 4))).shape
        (2, 12)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def construct(self, x: Tensor) -> Tensor:
        return shapes.flatten(x, start_dim=self.start_dim, end_dim=self.end_dim)


class Identity(Cell):
    """Returns its input, and so can stand in for a layer that is switched off.

    Args:
        *args, **kwargs: unused, so that it takes those of the layer that it replaces.

    Inputs:
        x: any value.

    Outputs:
        That value.

    Examples:
        >>> nn.Identity()(Tensor([1, 2])).tolist()
        [1, 2]
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, x: Any) -> Any:
        return x
