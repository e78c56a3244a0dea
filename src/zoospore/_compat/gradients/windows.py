"""The gradients of pooling and convolution."""

import math
from collections.abc import Sequence

from zoospore import mint, ops
from zoospore._compat.gradients.base import (
    Gradient,
    Shape,
    gradient,
    gradients,
    tangent,
    transposed,
)
from zoospore._core import checks, staging
from zoospore._core.holder import wrap
from zoospore._eager.operators.nn.fractional_pooling import pool_runs
from zoospore._eager.operators.nn.windows import Sizes, channels_first, check_format, in_format
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.nn import functional
from zoospore.ops import Primitive


class _PoolGrad(Gradient):
    def __call__(self, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
        return gradient(self._forward, dout, x)


class _PoolGradGrad(Gradient):
    def __call__(self, x: Tensor, out: Tensor, grad: Tensor) -> Tensor:
        return tangent(self._forward, grad, x, out)


class AvgPoolGrad(_PoolGrad):
    of = ops.AvgPool


class MaxPoolGrad(_PoolGrad):
    of = ops.MaxPool


class MaxPoolGradV1(_PoolGrad):
    of = ops.MaxPool


class MaxPool3DGrad(_PoolGrad):
    of = ops.MaxPool3D


class MaxPoolGradGrad(_PoolGradGrad):
    of = ops.MaxPool


class MaxPool3DGradGrad(_PoolGradGrad):
    of = ops.MaxPool3D


class AvgPoolGradV1(Gradient):
    of = ops.AvgPool

    def __call__(self, orig_input_shape: Shape, input_grad: Tensor) -> Tensor:
        return transposed(self._forward, input_grad, orig_input_shape)


class AvgPool3DGrad(Gradient):
    of = ops.AvgPool3D

    def __init__(
        self,
        kernel_size: Sizes = 1,
        strides: Sizes = 1,
        pads: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
        pad_mode: str = "pad",
    ) -> None:
        super().__init__(
            kernel_size, strides, pad_mode, pads, ceil_mode, count_include_pad, divisor_override, data_format
        )

    def __call__(self, origin_input_shape: Shape, grads: Tensor) -> Tensor:
        return transposed(self._forward, grads, origin_input_shape)


class AvgPool2DGrad(Primitive):
    def __call__(
        self,
        grad: Tensor,
        image: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
        return gradient(self._pool, grad, image, *settings)

    _pool = staticmethod(functional.avg_pool2d)


class AvgPool3DGradExt(AvgPool2DGrad):
    _pool = staticmethod(functional.avg_pool3d)


class AdaptiveAvgPool2DGrad(Primitive):
    def __call__(self, input_grad: Tensor, orig_input_shape: Shape) -> Tensor:
        return transposed(ops.adaptive_avg_pool2d, input_grad, orig_input_shape, input_grad.shape[-2:])


class AdaptiveAvgPool3DGrad(Primitive):
    def __call__(self, y_grad: Tensor, orig_input_shape: Shape) -> Tensor:
        return transposed(ops.adaptive_avg_pool3d, y_grad, orig_input_shape, y_grad.shape[-3:])


class AdaptiveAvgPool2DGradExt(Primitive):
    def __call__(self, grad_output: Tensor, x: Tensor) -> Tensor:
        return gradient(ops.adaptive_avg_pool2d, grad_output, x, grad_output.shape[-2:])


class AdaptiveAvgPool3DGradExt(Primitive):
    def __call__(self, input_grad: Tensor, input: Tensor) -> Tensor:
        return gradient(ops.adaptive_avg_pool3d, input_grad, input, input_grad.shape[-3:])


def _picked(x: Tensor, argmax: Tensor, rank: int, data_format: str = "NC") -> Tensor:
    """The cells of `x` at flat positions that count through its last `rank` axes."""
    x, argmax = channels_first(x, data_format), channels_first(argmax, data_format)
    rows = math.prod(x.shape[:-rank])
    cells = x.reshape(rows, math.prod(x.shape[-rank:]))
    positions = argmax.reshape(rows, math.prod(argmax.shape[-rank:]))
    return in_format(mint.gather(cells, 1, positions).reshape(argmax.shape), data_format)


class MaxPoolGradWithArgmax(Gradient):
    of = ops.MaxPoolWithArgmax

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return gradient(_picked, grad, x, argmax, 3)


class MaxPoolGradGradWithArgmax(Gradient):
    of = ops.MaxPoolWithArgmax

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return _picked(grad, argmax, 3)


class MaxPoolGradWithArgmaxV2(Gradient):
    of = ops.MaxPoolWithArgmaxV2

    def __call__(self, x: Tensor, grad: Tensor, argmax: Tensor) -> Tensor:
        return gradient(_picked, grad, x, argmax, 2)


class MaxPoolGradWithIndices(MaxPoolGradWithArgmaxV2):
    pass


class MaxPool3DGradWithArgmax(Gradient):
    of = ops.MaxPool3DWithArgmax
    data_format: str

    def __call__(self, x: Tensor, grads: Tensor, argmax: Tensor) -> Tensor:
        return gradient(_picked, grads, x, argmax, 3, self.data_format)


class AdaptiveMaxPool2DGrad(Primitive):
    def __call__(self, y_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
        return gradient(_picked, y_grad, x, argmax, 2)


class AdaptiveMaxPool3DGrad(Primitive):
    def __call__(self, input_grad: Tensor, x: Tensor, argmax: Tensor) -> Tensor:
        return gradient(_picked, input_grad, x, argmax, 3)


class _FixedFractionalGrad(Primitive):
    def __init__(self, rank: int, data_format: str) -> None:
        super().__init__()
        self._rank, self.data_format = rank, check_format(self.name, data_format, rank)

    def __call__(self, origin_input: Tensor, out_backprop: Tensor, argmax: Tensor) -> Tensor:
        return transposed(_picked, out_backprop, origin_input.shape, argmax, self._rank, self.data_format)


class FractionalMaxPoolGradWithFixedKsize(_FixedFractionalGrad):
    def __init__(self, data_format: str = "NCHW") -> None:
        super().__init__(2, data_format)


class FractionalMaxPool3DGradWithFixedKsize(_FixedFractionalGrad):
    def __init__(self, data_format: str = "NCDHW") -> None:
        super().__init__(3, data_format)


class _UnpoolGrad(Primitive):
    def __init__(
        self, rank: int, ksize: Sizes, strides: Sizes, pads: Sizes, output_shape: Sequence[int], layout: str
    ) -> None:
        super().__init__()
        self.ksize, self.strides, self.pads, self.output_shape = ksize, strides, pads, output_shape
        self._rank, self.data_format = rank, check_format(self.name, layout, rank)

    def __call__(self, x: Tensor, grads: Tensor, argmax: Tensor) -> Tensor:
        if x.shape != argmax.shape:
            raise ValueError(
                f"For '{self.name}', 'argmax' must have shape {x.shape}, but got {argmax.shape}."
            )
        return _picked(grads, argmax, self._rank, self.data_format)


class MaxUnpool2DGrad(_UnpoolGrad):
    def __init__(
        self,
        ksize: Sizes,
        strides: Sizes = 0,
        pads: Sizes = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(2, ksize, strides, pads, output_shape, data_format)


class MaxUnpool3DGrad(_UnpoolGrad):
    def __init__(
        self,
        ksize: Sizes,
        strides: Sizes = 0,
        pads: Sizes = 0,
        output_shape: Sequence[int] = (),
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__(3, ksize, strides, pads, output_shape, data_format)


@staging.opaque
def _between_cuts(x: Tensor, rows: Tensor, columns: Tensor, overlapping: bool, mean: bool) -> Tensor:
    y = x._data
    for axis, cuts in ((1, rows), (2, columns)):
        y = pool_runs(y.movedim(axis, -1), cuts._data.long(), overlapping, mean).movedim(-1, axis)
    return wrap(y)


class _FractionalGrad(Primitive):
    def __init__(self, overlapping: bool = False) -> None:
        super().__init__()
        self.overlapping = overlapping


class FractionalMaxPoolGrad(_FractionalGrad):
    def __call__(self, x: Tensor, out: Tensor, out_backprop: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return gradient(_between_cuts, out_backprop, x, rows, columns, self.overlapping, False)


class FractionalAvgPoolGrad(_FractionalGrad):
    def __call__(self, input_shape: Shape, out_backprop: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return transposed(_between_cuts, out_backprop, input_shape, rows, columns, self.overlapping, True)


class Conv2DBackpropFilter(Gradient):
    # <conv(x, w), dout> is <x, conv_transposed(dout, w)>, and that operator has these attributes.
    of = ops.Conv2DBackpropInput

    def __call__(self, out_backprop: Tensor, input: Tensor, filter_sizes: Shape) -> Tensor:
        return transposed(
            lambda w, dout: self._forward(dout, w, input.shape), input, filter_sizes, out_backprop
        )


class Conv3DBackpropFilter(Gradient):
    of = ops.Conv3D

    def __call__(self, x: Tensor, out_backprop: Tensor, filter_size: Shape) -> Tensor:
        return transposed(lambda w, x: self._forward(x, w), out_backprop, filter_size, x)


class _DepthwiseGrad(Gradient):
    of = ops.DepthwiseConv2dNative

    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: Sizes,
        pad_mode: str = "valid",
        pad: Sizes = 0,
        pad_list: Sequence[int] = (0, 0, 0, 0),
        mode: int = 3,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        group: int = 1,
    ) -> None:
        if any(checks.integers(self.name, "pad_list", pad_list, 0)):
            pad_mode, pad = "pad", tuple(pad_list)
        super().__init__(channel_multiplier, kernel_size, mode, pad_mode, pad, stride, dilation, group)


class DepthwiseConv2dNativeBackpropFilter(_DepthwiseGrad):
    def __call__(self, x: Tensor, w_size: Shape, dout: Tensor) -> Tensor:
        return transposed(lambda w, x: self._forward(x, w), dout, w_size, x)


class DepthwiseConv2dNativeBackpropInput(_DepthwiseGrad):
    def __call__(self, x_size: Shape, w: Tensor, dout: Tensor) -> Tensor:
        return transposed(self._forward, dout, x_size, w)


class Dilation2DBackpropInput(Gradient):
    of = ops.Dilation2D

    def __call__(self, input: Tensor, filter: Tensor, out_backprop: Tensor) -> Tensor:
        return gradients(self._forward, out_backprop, (input, filter), (0, 1))[0]


class Dilation2DBackpropFilter(Gradient):
    of = ops.Dilation2D

    def __call__(self, input: Tensor, filter: Tensor, out_backprop: Tensor) -> Tensor:
        return gradients(self._forward, out_backprop, (input, filter), (0, 1))[1]


class DeformableOffsetsGrad(Gradient):
    of = ops.DeformableOffsets

    def __init__(
        self,
        strides: Sequence[int],
        pads: Sizes,
        kernel_size: Sizes,
        dilations: Sequence[int] = (1, 1, 1, 1),
        data_format: str = "NCHW",
        deformable_groups: int = 1,
        modulated: bool = True,
    ) -> None:
        if check_format(self.name, data_format, 2) == "NHWC":
            strides, dilations = [(each[0], each[3], *each[1:3]) for each in (strides, dilations)]
        super().__init__(strides, pads, kernel_size, dilations, "NCHW", deformable_groups, modulated)
        self.format = data_format

    def __call__(self, out_backprop: Tensor, input: Tensor, offsets: Tensor) -> tuple[Tensor, ...]:
        dout, *operands = [channels_first(each, self.format) for each in (out_backprop, input, offsets)]
        return tuple(
            [in_format(each, self.format) for each in gradients(self._forward, dout, operands, (0, 1))]
        )


class Col2ImGrad(Primitive):
    def __call__(
        self, input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> Tensor:
        return functional.unfold(input, kernel_size, dilation, padding, stride)


class LSTMGrad(Gradient):
    of = ops.LSTM
    dropout: float

    def __call__(
        self,
        x: Tensor,
        hx: Tensor,
        cx: Tensor,
        w: Tensor,
        y: Tensor,
        hy: Tensor,
        cy: Tensor,
        dy: Tensor,
        dhy: Tensor,
        dcy: Tensor,
        reserve: Tensor,
    ) -> tuple[Tensor, ...]:
        if self.dropout:
            raise NotImplementedError(f"For '{self.name}', the masks of dropout are not kept. Use grad().")
        return gradients(self._forward, (dy, dhy, dcy), (x, hx, cx, w), (0, 1, 2, 3))
