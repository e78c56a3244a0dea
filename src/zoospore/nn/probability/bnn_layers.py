"""Layers whose weights are drawn from a trained distribution on each call."""

from collections.abc import Callable, Sequence
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.dtypes import Type, float32
from zoospore._eager.operators.random import variates
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.activations import get_activation
from zoospore.nn.probability.distribution import Normal

__all__ = [
    "ConvReparam",
    "DenseLocalReparam",
    "DenseReparam",
    "NormalPosterior",
    "NormalPrior",
    "WithBNNLossCell",
]

_Maker = Callable[..., Any]
_Sizes = int | Sequence[int]
_SMALLEST_DEVIATION = 1e-6


class NormalPrior(Cell):
    """A fixed Gaussian. It is called with the name of a distribution's method, and its arguments."""

    def __init__(self, dtype: Type = float32, mean: float = 0, std: float = 0.1) -> None:
        super().__init__()
        self.normal = Normal(mean, std, dtype=dtype)

    def construct(self, *inputs: Any) -> Any:
        return self.normal(*inputs)


class NormalPosterior(Cell):
    """A Gaussian for each weight. Its deviation is the softplus of the trained `untransformed_std`."""

    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Type = float32,
        loc_mean: float = 0,
        loc_std: float = 0.1,
        untransformed_scale_mean: float = -5,
        untransformed_scale_std: float = 0.1,
    ) -> None:
        super().__init__()
        self.mean = Parameter(variates.normal(shape, loc_mean, loc_std).astype(dtype), f"{name}_mean")
        raw_scale = variates.normal(shape, untransformed_scale_mean, untransformed_scale_std)
        self.untransformed_std = Parameter(raw_scale.astype(dtype), f"{name}_untransformed_std")
        self.normal = Normal(dtype=dtype)

    def construct(self, *inputs: Any) -> Any:
        deviation = _SMALLEST_DEVIATION + ops.softplus(self.untransformed_std)
        return self.normal(*inputs, mean=self.mean, sd=deviation)


def normal_post_fn(name: str, shape: Sequence[int]) -> NormalPosterior:
    """The default posterior."""
    return NormalPosterior(name, shape)


def _divergence(prior: Cell, posterior: Cell) -> Any:
    # MindSpore's direction, KL(prior || posterior), to which programs have tuned `bnn_factor`.
    return prior("kl_loss", prior("get_dist_type"), *posterior("get_dist_args")).sum()


class _Variational(Cell):
    """Priors and posteriors for a weight of the given shape and for its bias."""

    def __init__(
        self,
        shape: Sequence[int],
        has_bias: bool,
        weight_makers: tuple[_Maker, _Maker],
        bias_makers: tuple[_Maker, _Maker],
    ) -> None:
        super().__init__()
        self.has_bias = has_bias
        self.weight_prior, self.weight_posterior = _made("bnn_weight", shape, *weight_makers)
        if has_bias:
            self.bias_prior, self.bias_posterior = _made("bnn_bias", shape[:1], *bias_makers)

    def _bias(self) -> Any:
        return self.bias_posterior("sample") if self.has_bias else None

    def compute_kl_loss(self) -> Any:
        """The divergence between priors and posteriors, summed over all weights."""
        loss = _divergence(self.weight_prior, self.weight_posterior)
        return loss + _divergence(self.bias_prior, self.bias_posterior) if self.has_bias else loss


def _made(name: str, shape: Sequence[int], prior: _Maker, posterior: _Maker) -> tuple[Cell, Cell]:
    return prior if isinstance(prior, Cell) else prior(), posterior(name=name, shape=list(shape))


class DenseReparam(_Variational):
    """A dense layer that draws its weight and bias once for each call."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        activation: Any = None,
        has_bias: bool = True,
        weight_prior_fn: _Maker = NormalPrior,
        weight_posterior_fn: _Maker = normal_post_fn,
        bias_prior_fn: _Maker = NormalPrior,
        bias_posterior_fn: _Maker = normal_post_fn,
    ) -> None:
        shape = checks.integers(type(self).__name__, "the channels", (out_channels, in_channels), 1)
        super().__init__(
            shape, has_bias, (weight_prior_fn, weight_posterior_fn), (bias_prior_fn, bias_posterior_fn)
        )
        self.out_channels, self.in_channels = shape
        self.activation = (
            get_activation(activation, type(self).__name__) if isinstance(activation, str) else activation
        )

    def _product(self, x: Tensor) -> Tensor:
        return ops.dense(x, self.weight_posterior("sample"))

    def construct(self, x: Tensor) -> Any:
        y = self._product(x) + self._bias() if self.has_bias else self._product(x)
        return y if self.activation is None else self.activation(y)

    def extend_repr(self) -> str:
        return f"in_channels={self.in_channels}, out_channels={self.out_channels}, has_bias={self.has_bias}"


class DenseLocalReparam(DenseReparam):
    """A dense layer that draws its outputs in place of its weight, independently for each sample."""

    def _product(self, x: Tensor) -> Tensor:
        mean = ops.dense(x, self.weight_posterior("mean"))
        variance = ops.dense(x * x, self.weight_posterior("var"))
        # The root of zero, from a row of zeros, would have no gradient.
        deviation = ops.sqrt(variance + _SMALLEST_DEVIATION**2)
        return variates.normal((), mean, deviation).astype(x.dtype)


class ConvReparam(_Variational):
    """A 2-d convolution that draws its weight and bias once for each call."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        pad_mode: str = "same",
        padding: _Sizes = 0,
        dilation: _Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_prior_fn: _Maker = NormalPrior,
        weight_posterior_fn: _Maker = normal_post_fn,
        bias_prior_fn: _Maker = NormalPrior,
        bias_posterior_fn: _Maker = normal_post_fn,
    ) -> None:
        checks.integers("ConvReparam", "the channels and 'group'", (in_channels, out_channels, group), 1)
        if in_channels % group or out_channels % group:
            raise ValueError(
                f"For 'ConvReparam', 'group' ({group}) must divide {in_channels} and {out_channels}."
            )
        self.kernel_size = checks.per_axis("ConvReparam", "kernel_size", kernel_size, 2)
        shape = (out_channels, in_channels // group, *self.kernel_size)
        super().__init__(
            shape, has_bias, (weight_prior_fn, weight_posterior_fn), (bias_prior_fn, bias_posterior_fn)
        )
        self.in_channels, self.out_channels, self.group = in_channels, out_channels, group
        self.stride, self.pad_mode, self.padding, self.dilation = stride, pad_mode, padding, dilation

    def construct(self, inputs: Tensor) -> Tensor:
        weight = self.weight_posterior("sample")
        return ops.conv2d(
            inputs, weight, self._bias(), self.stride, self.pad_mode, self.padding, self.dilation, self.group
        )


class WithBNNLossCell(Cell):
    """`dnn_factor` times the loss, plus `bnn_factor` times the divergences of all Bayesian layers."""

    def __init__(self, backbone: Cell, loss_fn: Cell, dnn_factor: float = 1, bnn_factor: float = 1) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn
        self.dnn_factor = checks.number_in("WithBNNLossCell", "dnn_factor", dnn_factor, 0)
        self.bnn_factor = checks.number_in("WithBNNLossCell", "bnn_factor", bnn_factor, 0)
        self._divergences = [
            cell.compute_kl_loss for _, cell in backbone.cells_and_names() if hasattr(cell, "compute_kl_loss")
        ]

    @property
    def backbone_network(self) -> Cell:
        """The network without its loss."""
        return self._backbone

    def construct(self, x: Tensor, label: Tensor) -> Any:
        loss = self.dnn_factor * self._loss_fn(self._backbone(x), label)
        for divergence in self._divergences:
            loss = loss + self.bnn_factor * divergence()
        return loss
