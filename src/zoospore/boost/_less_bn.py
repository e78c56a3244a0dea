"""LessBN, and the normalised last layer that it can give a network."""

from numbers import Number

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._cell.recasting import replace_child
from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.shape import creation
from zoospore._eager.tensor.initializers import Initializer, initializer
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import Dense


class CommonHeadLastFN(Cell):
    """`multiplier * (cosine of the input with each row of the weight + bias)`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Tensor | Initializer | str | Number = "normal",
        bias_init: Tensor | Initializer | str | Number = "zeros",
        has_bias: bool = True,
    ) -> None:
        super().__init__()
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels)))
        self.multiplier, self.has_bias = Parameter(creation.ones(1)), has_bias
        self.bias = Parameter(initializer(bias_init, (out_channels,))) if has_bias else None
        self.normalize = ops.L2Normalize(axis=-1)
        self.activation: Cell | None = None

    def construct(self, x: Tensor) -> Tensor:
        y: Tensor = self.multiplier * products.dense(
            self.normalize(x), self.normalize(self.weight), self.bias
        )
        return y if self.activation is None else self.activation(y)


def _normalised(dense: Dense) -> CommonHeadLastFN:
    head = CommonHeadLastFN(dense.in_channels, dense.out_channels, "zeros", has_bias=False)
    head.weight, head.activation = dense.weight, dense.activation
    # Unlike the other layers, it is named without the wrapper's prefix, as in MindSpore's checkpoints.
    head.update_parameters_name(f"{dense.param_prefix}.")
    return head.add_flags(**dense.get_flags()).set_train(dense.training)


class LessBN(Cell):
    """With `fn_flag`, the last Dense layer of each Cell in `network` gives way to a `CommonHeadLastFN`.

    Every batch normalisation stays: dropping some is a pass of MindSpore's compiler.
    """

    def __init__(self, network: Cell, fn_flag: bool = False) -> None:
        super().__init__()
        self.network = network
        if "less_bn" in network.get_flags():
            return
        network.set_boost("less_bn").update_cell_prefix()
        for _, parent in list(network.cells_and_names()) if fn_flag else ():
            if layers := [child for child in parent.cells() if isinstance(child, Dense)]:
                replace_child(parent, layers[-1], _normalised(layers[-1]))

    def construct(self, *inputs: object) -> object:
        return self.network(*inputs)
