"""The gradients of the private Primitives of networks, and of the fused ones, as operators."""

from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._compat.gradients.base import Gradient, Shape, gradients, transposed
from zoospore._compat.networks import images
from zoospore._core import checks
from zoospore._eager.autodiff.keyed import MapGradient
from zoospore._eager.operators.nn import normalization
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "BasicLSTMCellWeightGrad", "BatchNormGradExt", "ConvolutionGrad", "ConvolutionStrGrad",
    "FlashAttentionScoreGrad", "InstanceNormGrad", "InstanceNormV2Grad", "MapTensorGetGrad",
    "MoeTokenPermuteGrad", "MoeTokenUnpermuteGrad", "MultiScaleDeformableAttnGrad", "PSROIPoolingGrad",
    "PsROIPoolingGrad", "ResizeV2Grad", "RotaryPositionEmbeddingGrad",
]
# fmt: on

_Lengths = Tensor | Sequence[int] | None


class ConvolutionGrad(Primitive):
    """For the input, the weight and the bias: all three, even if `output_mask` asks for fewer."""

    def __call__(
        self,
        dout: Tensor,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        transposed: bool = False,
        output_padding: Sizes = 0,
        groups: int = 1,
        output_mask: Sequence[int] = (),
    ) -> tuple[Tensor, ...]:
        shift = weight.new_zeros((dout.shape[1 - weight.ndim],)) if bias is None else bias
        operands = input, weight, shift, stride, padding, dilation, transposed, output_padding, groups
        return gradients(images.Convolution(), dout, operands, (0, 1, 2))


class ConvolutionStrGrad(ConvolutionGrad):
    pass


def _of_normalisation(
    dy: Tensor, x: Tensor, scale: Tensor, mean: Tensor, inverse: Tensor, axes: tuple[int, ...], are_own: bool
) -> tuple[Tensor, ...]:
    """For the input, the scale and the shift. `are_own`: the statistics over `axes` are those of `x`."""
    given, normalised = dy.float(), (x.float() - mean) * inverse
    products, passed = given * normalised, given
    if are_own:
        passed = given - mint.mean(given, axes, True) - normalised * mint.mean(products, axes, True)
    return (
        (passed * scale * inverse).astype(x.dtype),
        mint.sum(products, axes, True),
        mint.sum(given, axes, True),
    )


class BatchNormGradExt(Primitive):
    def __init__(self, training: bool = False, eps: float = 1e-5) -> None:
        super().__init__()
        self.training, self.eps = training, eps

    def __call__(
        self,
        dout: Tensor,
        input: Tensor,
        weight: Tensor | None = None,
        running_mean: Tensor | None = None,
        running_var: Tensor | None = None,
        saved_mean: Tensor | None = None,
        saved_rstd: Tensor | None = None,
        output_mask: Sequence[int] = (1, 1, 1),
    ) -> tuple[Tensor, ...]:
        mean, inverse = saved_mean, saved_rstd
        if not self.training:
            mean, inverse = running_mean, None if running_var is None else mint.rsqrt(running_var + self.eps)
        if mean is None or inverse is None:
            raise ValueError(f"For '{self.name}', the statistics that the forward pass used must be given.")
        shape, scale = (-1, *[1] * (input.ndim - 2)), mint.ones_like(mean) if weight is None else weight
        of_input, of_scale, of_shift = _of_normalisation(
            dout, input, scale.reshape(shape), mean.reshape(shape), inverse.reshape(shape),
            (0, *range(2, input.ndim)), self.training,
        )  # fmt: skip
        return of_input, of_scale.reshape(-1), of_shift.reshape(-1)


class InstanceNormGrad(Primitive):
    def __init__(self, epsilon: float = 0.0, momentum: float = 0.1) -> None:
        super().__init__()
        self.epsilon, self.momentum = checks.number_in(self.name, "epsilon", epsilon, 0, 1), momentum

    def __call__(
        self, dy: Tensor, x: Tensor, gamma: Tensor, save_mean: Tensor, save_variance: Tensor
    ) -> tuple[Tensor, ...]:
        operands = x, x.shape[1], gamma, mint.zeros_like(gamma), self.epsilon
        return gradients(normalization.group_norm, dy, operands, (0, 2, 3))


class InstanceNormV2Grad(Primitive):
    def __init__(self, is_training: bool = True, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.is_training, self.epsilon = is_training, checks.number_in(self.name, "epsilon", epsilon, 0, 1)

    def __call__(
        self,
        dy: Tensor,
        x: Tensor,
        gamma: Tensor,
        mean: Tensor,
        variance: Tensor,
        save_mean: Tensor,
        save_variance: Tensor,
    ) -> tuple[Tensor, ...]:
        if self.is_training:
            return _of_normalisation(dy, x, gamma, save_mean, save_variance, (2, 3), True)
        return _of_normalisation(dy, x, gamma, mean, mint.rsqrt(variance + self.epsilon), (2, 3), False)


class PSROIPoolingGrad(Primitive):
    def __init__(self, input_size: Sizes, spatial_scale: float, group_size: int, output_dim: int) -> None:
        super().__init__()
        self.input_size = checks.per_axis(self.name, "input_size", input_size, 2)
        self._forward = images.PSROIPooling(spatial_scale, group_size, output_dim)

    def __call__(self, x: Tensor, rois: Tensor) -> Tensor:
        channels = self._forward.output_dim * self._forward.group_size**2
        return transposed(self._forward, x, (rois.shape[0], channels, *self.input_size), rois)


class PsROIPoolingGrad(Primitive):
    def __init__(
        self,
        batch_size: int,
        channels: int,
        height: int,
        width: int,
        num_rois: int,
        pooled_height: int,
        pooled_width: int,
        spatial_scale: float,
        out_dim: int,
    ) -> None:
        super().__init__()
        self._shape = checks.integers(self.name, "the sizes", (batch_size, channels, height, width), 1)
        self._forward = images.PsROIPooling(
            pooled_height, pooled_width, num_rois, spatial_scale, out_dim, pooled_height
        )

    def __call__(self, dy: Tensor, rois: Tensor, mapping_channel: Tensor) -> Tensor:
        return transposed(self._forward, dy, self._shape, rois)


class ResizeV2Grad(Gradient):
    of = images.ResizeV2

    def __call__(self, grads: Tensor, roi: Tensor, scales: Tensor, original_size: Shape) -> Tensor:
        return transposed(self._forward, grads, original_size, roi, scales, grads.shape)


class FlashAttentionScoreGrad(Primitive):
    """For the query, the key, the value and `pse_shift`. It computes the softmax's statistics again."""

    def __init__(
        self,
        head_num: int,
        keep_prob: float = 1.0,
        scale_value: float = 1.0,
        pre_tokens: int = 65536,
        next_tokens: int = 65536,
        inner_precise: int = 1,
        input_layout: str = "BSH",
        sparse_mode: int = 0,
    ) -> None:
        super().__init__()
        self._forward = ops.FlashAttentionScore(
            head_num,
            keep_prob,
            scale_value,
            pre_tokens,
            next_tokens,
            inner_precise,
            input_layout,
            sparse_mode,
        )

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        dy: Tensor,
        pse_shift: Tensor | None = None,
        drop_mask: Tensor | None = None,
        padding_mask: Tensor | None = None,
        atten_mask: Tensor | None = None,
        softmax_max: Tensor | None = None,
        softmax_sum: Tensor | None = None,
        softmax_in: Tensor | None = None,
        attention_in: Tensor | None = None,
        prefix: _Lengths = None,
        actual_seq_qlen: _Lengths = None,
        actual_seq_kvlen: _Lengths = None,
    ) -> tuple[Tensor, ...]:
        if self._forward.keep_prob < 1 and drop_mask is None:
            raise ValueError(f"For '{self.name}', dropout needs the 'drop_mask' of the forward pass.")
        others = drop_mask, padding_mask, atten_mask, prefix, actual_seq_qlen, actual_seq_kvlen

        def forward(query: Tensor, key: Tensor, value: Tensor, shift: Tensor | None) -> Tensor:
            return self._forward(query, key, value, shift, *others)[3]

        if pse_shift is None:
            return *gradients(forward, dy, (query, key, value, None), (0, 1, 2)), query.new_zeros((0,))
        return gradients(forward, dy, (query, key, value, pse_shift), (0, 1, 2, 3))


class RotaryPositionEmbeddingGrad(Primitive):
    """For the input and both tables. `dx` is the input, without which the tables' gradients are zeros."""

    def __call__(
        self, dy: Tensor, cos: Tensor, sin: Tensor, dx: Tensor | None = None, mode: int = 0
    ) -> tuple[Tensor, ...]:
        x = mint.zeros_like(dy) if dx is None else dx
        return gradients(ops.rotary_position_embedding, dy, (x, cos, sin, mode), (0, 1, 2))


class MultiScaleDeformableAttnGrad(Primitive):
    def __call__(
        self, value: Tensor, shape: Tensor, offset: Tensor, locations: Tensor, weight: Tensor, dout: Tensor
    ) -> tuple[Tensor, ...]:
        operands = value, shape, offset, locations, weight
        return gradients(ops.multi_scale_deformable_attn_function, dout, operands, (0, 3, 4))


class MoeTokenPermuteGrad(Primitive):
    def __call__(
        self,
        permuted_tokens_grad: Tensor,
        sorted_indices: Tensor,
        num_topk: int = 1,
        padded_mode: bool = False,
    ) -> Tensor:
        ones = permuted_tokens_grad.new_ones(sorted_indices.shape).reshape(-1, num_topk)
        return ops.moe_token_unpermute(permuted_tokens_grad, sorted_indices, ones, padded_mode)


class MoeTokenUnpermuteGrad(Primitive):
    """For the tokens and for `probs`, which are ones by default."""

    def __call__(
        self,
        permuted_tokens: Tensor,
        unpermuted_tokens_grad: Tensor,
        sorted_indices: Tensor,
        probs: Tensor | None = None,
        padded_mode: bool = False,
        restore_shape: Sequence[int] | None = None,
    ) -> tuple[Tensor, ...]:
        weights = permuted_tokens.new_ones((sorted_indices.size, 1)) if probs is None else probs
        operands = permuted_tokens, sorted_indices, weights, padded_mode, restore_shape
        return gradients(ops.moe_token_unpermute, unpermuted_tokens_grad, operands, (0, 2))


class BasicLSTMCellWeightGrad(Primitive):
    """For the weight and the bias, from the gradient of the gates before their activations."""

    def __call__(self, x: Tensor, h: Tensor, dgate: Tensor) -> tuple[Tensor, Tensor]:
        return mint.matmul(mint.cat([x, h], 1).mT, dgate), mint.sum(dgate, 0)


class MapTensorGetGrad(Primitive):
    def __call__(
        self, map_tensor: object, key_tensor: Tensor, default_value: object, grad: Tensor
    ) -> MapGradient:
        return MapGradient(key_tensor.reshape(-1), grad.reshape(-1, *grad.shape[key_tensor.ndim :]))
