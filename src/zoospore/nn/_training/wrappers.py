"""Cells that add a loss or a gradient to a network, or run it on pieces of its input."""

from collections.abc import Callable
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._cell.precision import cast_floats
from zoospore._core import checks, dtypes
from zoospore._eager.autodiff.gradients import differentiate
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import stack


class WithLossCell(Cell):
    """Joins a network and a loss into one Cell: `loss_fn(backbone(data), label)`.

    Args:
        backbone: the network. Its Parameters keep their names.
        loss_fn: a Cell of the network's output and the label.

    Inputs:
        data, label: a batch for the network, and what the loss compares its output with.

    Outputs:
        What `loss_fn` gives.

    Examples:
        >>> nn.WithLossCell(nn.ReLU(), nn.L1Loss())(Tensor([-4.0, 3.0]), Tensor([0.0, 0.0])).item()
        1.5
    """

    def __init__(self, backbone: Cell, loss_fn: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        """The network without its loss."""
        return self._backbone


class WithEvalCell(Cell):
    """Gives `(loss, outputs, label)`, which is what metrics need."""

    def __init__(self, network: Cell, loss_fn: Cell, add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(add_cast_fp32, bool):
            raise TypeError(f"For 'WithEvalCell', 'add_cast_fp32' must be a bool, but got {add_cast_fp32!r}.")
        self._network, self._loss_fn, self.add_cast_fp32 = network, loss_fn, add_cast_fp32

    def construct(self, data: Any, label: Any) -> tuple[Any, Any, Any]:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs, label = cast_floats((outputs, label), dtypes.float32)
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Gives the gradients of the loss by the network's trainable Parameters."""

    def __init__(self, network: Cell, loss_fn: Cell | None = None, sens: Any = None) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.loss_fn, self.sens = network, loss_fn, sens
        self.weights = ParameterTuple(network.trainable_params())
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: Any) -> tuple[Tensor, ...]:
        return tuple(
            differentiate(self.network_with_loss, inputs, {}, (), self.weights, cotangents=self.sens)[2]
        )


class ForwardValueAndGrad(Cell):
    """Gives the network's output, and the gradients that `ops.GradOperation` would."""

    def __init__(
        self,
        network: Callable[..., Any],
        weights: ParameterTuple | None = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise TypeError(f"For 'ForwardValueAndGrad', 'network' must be callable, but got {network!r}.")
        if not all(isinstance(flag, bool) for flag in (get_all, get_by_list, sens_param)):
            raise TypeError(
                "For 'ForwardValueAndGrad', 'get_all', 'get_by_list' and 'sens_param' must be bools."
            )
        if get_by_list and not isinstance(weights, tuple | list):
            raise TypeError("For 'ForwardValueAndGrad', 'get_by_list' needs a ParameterTuple as 'weights'.")
        self.network, self.weights = network, weights
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def construct(self, *inputs: Any) -> tuple[Any, Any]:
        inputs, sens = (inputs[:-1], inputs[-1]) if self.sens_param else (inputs, None)
        positions = range(len(inputs) if self.get_all else 0 if self.get_by_list else 1)
        weights = self.weights if self.get_by_list and self.weights else ()
        outputs, by_position, of_weights = differentiate(
            self.network, inputs, {}, positions, weights, cotangents=sens
        )
        of_inputs = tuple(by_position.values())
        if self.get_by_list:
            return outputs, (of_inputs, tuple(of_weights)) if self.get_all else tuple(of_weights)
        return outputs, of_inputs if self.get_all else of_inputs[0]


class ParameterUpdate(Cell):
    """Assigns its input to `param`."""

    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(param, Parameter):
            raise TypeError(f"For 'ParameterUpdate', 'param' must be a Parameter, but got {param!r}.")
        self._param = param

    def construct(self, x: Tensor) -> Tensor:
        writes.assign(self._param, x)
        return x


class TimeDistributed(Cell):
    """Applies `layer` to each slice along `time_axis`; in one call, if that is merged with another axis."""

    def __init__(
        self, layer: Callable[..., Any], time_axis: int, reshape_with_axis: int | None = None
    ) -> None:
        super().__init__()
        if not callable(layer):
            raise TypeError(
                f"For 'TimeDistributed', 'layer' must be a Cell or a Primitive, but got {layer!r}."
            )
        self.layer, self.time_axis = layer, checks.integer("TimeDistributed", "time_axis", time_axis)
        if reshape_with_axis is not None:
            checks.integer("TimeDistributed", "reshape_with_axis", reshape_with_axis)
        self.reshape_with_axis = reshape_with_axis

    def construct(self, inputs: Tensor) -> Tensor:
        if inputs.ndim < 3:
            raise ValueError(f"For 'TimeDistributed', expected 3 or more dimensions, but got {inputs.shape}.")
        time = checks.axis("TimeDistributed", self.time_axis, inputs.ndim)
        if self.reshape_with_axis is None:
            return stack([self.layer(step) for step in _moved(inputs, time, 0)], time)
        other = checks.axis("TimeDistributed", self.reshape_with_axis, inputs.ndim)
        if other == time:
            raise ValueError("For 'TimeDistributed', 'time_axis' and 'reshape_with_axis' must differ.")
        at = other - (time < other)
        paired = _moved(inputs, time, at + 1)
        outputs = self.layer(paired.reshape((*paired.shape[:at], -1, *paired.shape[at + 2 :])))
        return _moved(
            outputs.reshape((*outputs.shape[:at], *paired.shape[at : at + 2], *outputs.shape[at + 1 :])),
            at + 1,
            time,
        )


def _moved(x: Tensor, source: int, destination: int) -> Tensor:
    order = [axis for axis in range(x.ndim) if axis != source]
    return x.transpose((*order[:destination], source, *order[destination:]))


class VirtualDatasetCell(Cell):
    """Marks where a batch would be shared out among devices. One device takes all of it."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *inputs: Any) -> Any:
        return self._backbone(*inputs)
