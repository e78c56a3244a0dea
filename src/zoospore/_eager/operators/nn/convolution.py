"""Convolutions and their transposes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch.nn import functional

from zoospore._core import autocast, checks, promotion, staging
from zoospore._core.holder import unwrap, unwrap_optional, wrap
from zoospore._core.shapes import are_known, are_surely_equal
from zoospore._core.torch_private import cpu_multiplies_in
from zoospore._eager.operators.math.elementwise import Kernel
from zoospore._eager.operators.nn import half_convolution
from zoospore._eager.operators.nn.half_convolution import Settings
from zoospore._eager.operators.nn.windows import Sizes, Window, images, padded, sliding, spatial

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

_FORWARD: dict[int, Kernel] = {1: torch.conv1d, 2: torch.conv2d, 3: torch.conv3d}
_TRANSPOSED: dict[int, Kernel] = {
    1: torch.conv_transpose1d,
    2: torch.conv_transpose2d,
    3: torch.conv_transpose3d,
}


def _operands(
    window: Window, input: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Window, torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """The checked payloads, and the window with the size that the weight has."""
    operator, rank = window.operator, window.rank
    x, w = images(operator, input, rank), unwrap(operator, weight, "weight")
    x, w, b = autocast.lowered((x, w, unwrap_optional(operator, bias, "bias")))
    if rank == 1 and w.ndim == 4 and w.shape[2] == 1:
        # The weights of the 1-d layers have a height.
        w = w.squeeze(2)
    checks.rank(operator, w, rank + 2)
    checks.same_dtype(operator, x if x.is_complex() else checks.floating(operator, x), w, b)
    kernel = tuple(w.shape)[2:]
    # On a CPU the library misreads some permuted weights that have an axis of one element.
    return window if kernel == window.kernel else window._replace(kernel=kernel), x, w.contiguous(), b


def _library(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings) -> torch.Tensor:
    stride, padding, dilation, transposed, output_padding, groups = settings
    if transposed:
        return _TRANSPOSED[w.ndim - 2](x, w, b, stride, padding, output_padding, groups, dilation)
    return _FORWARD[w.ndim - 2](x, w, b, stride, padding, dilation, groups)


def _without_widening(
    x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings
) -> torch.Tensor:
    # oneDNN sums in float32. Of the 16-bit floats, it has quick gradients for bfloat16 alone.
    is_native = x.dtype is torch.bfloat16 and cpu_multiplies_in(x.dtype) and torch.backends.mkldnn.enabled
    return (_library if is_native else half_convolution.convolve)(x, w, b, settings)


@staging.with_eager_form(_without_widening)
def _halves_on_cpu(
    x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings
) -> torch.Tensor:
    # torch's own kernels for the gradients and for a transposed convolution add up 16-bit products.
    return _library(x.float(), w.float(), None if b is None else b.float(), settings).to(x.dtype)


def run(
    operator: str, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings
) -> torch.Tensor:
    """A convolution with sums in float32 or wider, in both directions."""
    return checks.run(
        operator, _halves_on_cpu if promotion.is_half_on_cpu(x) else _library, x, w, b, settings
    )


def _check_channels(window: Window, x: torch.Tensor, expected: int) -> None:
    if x.shape[-window.rank - 1] != expected:
        raise checks.OperandError(
            f"For '{window.operator}', the weight expects {expected} input channels, "
            f"but the input has shape {tuple(x.shape)}."
        )


def convolve(
    window: Window, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, fill: str = "zeros"
) -> Tensor:
    """Cross-correlation with a weight of shape (out, in / groups, *kernel). `fill` is the padding's kind."""
    window, x, w, b = _operands(window, input, weight, bias)
    _check_channels(window, x, w.shape[1] * checks.integer(window.operator, "groups", groups, 1))
    pads, _ = window.fit(tuple(x.shape)[-window.rank :])
    before, after = zip(*pads, strict=True)
    if fill != "zeros":
        cells = [count for pair in reversed(pads) for count in pair]
        x, before = checks.run(window.operator, functional.pad, x, cells, fill), (0,) * window.rank
    elif not are_surely_equal(before, after):
        x, before = padded(x, pads), (0,) * window.rank
    settings = Settings(window.stride, before, window.dilation, False, (0,) * window.rank, groups)
    return wrap(run(window.operator, x, w, b, settings))


def _transposed_sizes(window: Window, sizes: Sequence[int], extra: Sequence[int]) -> list[int]:
    found = []
    for size, span, step, pads, more in zip(
        sizes, window.spans, window.stride, window.pads, extra, strict=True
    ):
        overhang = {"same": 0, "valid": max(span - step, 0), "pad": span - step - sum(pads)}[window.mode]
        found.append(size * step + overhang + more)
    return found


def check_output_padding(window: Window, output_padding: Sizes) -> tuple[int, ...]:
    extra = spatial(window.operator, "output_padding", output_padding, window.rank, 0)
    if any(extra) and window.mode != "pad":
        raise ValueError(f"For '{window.operator}', 'output_padding' needs pad_mode='pad'.")
    if any(more >= max(pair) for more, *pair in zip(extra, window.stride, window.dilation, strict=True)):
        raise ValueError(
            f"For '{window.operator}', 'output_padding' must be less than the stride or the dilation, "
            f"but got {output_padding}."
        )
    return extra


def convolve_transposed(
    window: Window,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    output_padding: Sizes = 0,
    sizes: Sequence[int] | None = None,
) -> Tensor:
    """The gradient of `convolve` for an image of `sizes`, by default those that the padding mode gives."""
    window, x, w, b = _operands(window, input, weight, bias)
    _check_channels(window, x, w.shape[0])
    operator, given = window.operator, tuple(x.shape)[-window.rank :]
    if sizes is None:
        sizes = _transposed_sizes(window, given, check_output_padding(window, output_padding))
    elif window.fit(sizes)[1] != given:
        raise checks.OperandError(
            f"For '{operator}', convolving an image of {tuple(sizes)} does not give one of {given}."
        )
    if any(size < 1 for size in sizes):
        raise ValueError(f"For '{operator}', the padding leaves nothing of an image of {given}.")
    before = [cells for cells, _ in window.pads_for(sizes)]
    # The cells that the result has at each end beyond those of torch's, which cuts both ends alike.
    extra = [
        size + 2 * cut - (count - 1) * step - span
        for size, cut, count, step, span in zip(
            sizes, before, given, window.stride, window.spans, strict=True
        )
    ]
    settings, none = Settings(window.stride, before, window.dilation, True, extra, groups), (0,) * window.rank
    if are_known(extra) and all(0 <= more < step for more, step in zip(extra, window.stride, strict=True)):
        return wrap(run(operator, x, w, b, settings))
    y = run(operator, x, w, None, settings._replace(padding=none, output_padding=none))
    y = padded(y, [(-cut, more - cut) for cut, more in zip(before, extra, strict=True)])
    if b is None:
        return wrap(y)
    checks.fits(operator, b.shape, (w.shape[1] * groups,))
    return wrap(y + b.reshape(-1, *[1] * window.rank))


def zero_extended(input: Tensor, cells: Sequence[int]) -> Tensor:
    """Zeros after each spatial axis."""
    return wrap(padded(input._data, [(0, count) for count in cells]))


def torch_style(operator: str, rank: int, stride: Sizes, padding: Sizes | str, dilation: Sizes) -> Window:
    """The window for a `padding` that is either a number of cells or the name of a mode."""
    if not isinstance(padding, str):
        return sliding(operator, rank, 1, stride, "pad", padding, dilation)
    mode = checks.one_of(operator, "padding", padding, ("same", "valid"))
    window = sliding(operator, rank, 1, stride, mode, 0, dilation)
    if mode == "same" and max(window.stride) > 1:
        raise ValueError(f"For '{operator}', padding='same' needs a stride of 1, but got {stride}.")
    return window


def depthwise(window: Window, input: Tensor, weight: Tensor) -> Tensor:
    """Convolves each channel with filters of its own; the weight's shape is (multiplier, in, *kernel)."""
    w = unwrap(window.operator, weight, "weight")
    checks.rank(window.operator, w, 4)
    return convolve(window, input, wrap(w.transpose(0, 1).flatten(0, 1).unsqueeze(1)), None, w.shape[1])


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of sequences."""
    return convolve(sliding("conv1d", 1, 1, stride, pad_mode, padding, dilation), input, weight, bias, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slides filters over a batch of images. It is a cross-correlation: the filters are not flipped.

        result[n, o, y, x] = bias[o] + sum(weight[o, c, i, j] * input[n, c, y * s + i * d, x * s + j * d])

    The sum is over `c`, `i` and `j`; `s` is the stride, `d` the dilation, and `input` has been padded.

    Args:
        input: floats of shape `(N, C_in, H, W)`, or one image without `N`.
        weight: the filters, of shape `(C_out, C_in / groups, kH, kW)`, in the dtype of `input`.
        bias: None, or a Tensor of shape `(C_out,)`.
        stride: the step between windows, as an int or as a pair for the height and the width.
        pad_mode: 'valid' adds no zeros. 'same' adds enough for `ceil(H / stride)` rows, and likewise columns,
            with an odd one at the end. 'pad' adds those of `padding`.
        padding: an int, a pair for the height and the width, or `(top, bottom, left, right)`. It must be zero
            unless `pad_mode` is 'pad'.
        dilation: the step between a filter's cells, as an int or a pair.
        groups: into how many groups the channels are divided. An output channel sees only its group's inputs.

    Returns:
        A Tensor of shape `(N, C_out, H_out, W_out)`, where
        `H_out = (H + top + bottom - dilation * (kH - 1) - 1) // stride + 1`, and likewise `W_out`.

    Examples:
        >>> image = ops.arange(9.0).reshape(1, 1, 3, 3)
        >>> print(ops.conv2d(image, ops.ones((1, 1, 2, 2)))[0, 0])
        [[ 8. 12.]
         [20. 24.]]
        >>> ops.conv2d(ops.ones((2, 3, 7, 7)), ops.ones((8, 3, 3, 3)), stride=2, pad_mode="same").shape
        (2, 8, 4, 4)
    """
    return convolve(sliding("conv2d", 2, 1, stride, pad_mode, padding, dilation), input, weight, bias, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation of NCDHW volumes."""
    return convolve(sliding("conv3d", 3, 1, stride, pad_mode, padding, dilation), input, weight, bias, groups)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The transpose of `conv2d`, with a weight of shape (in, out / groups, *kernel)."""
    window = sliding("conv_transpose2d", 2, 1, stride, "pad", padding, dilation)
    return convolve_transposed(window, input, weight, bias, groups, output_padding)


def conv3d_transpose(
    inputs: Tensor,
    weight: Tensor,
    pad_mode: str = "valid",
    padding: Sizes = 0,
    stride: Sizes = 1,
    dilation: Sizes = 1,
    group: int = 1,
    output_padding: Sizes = 0,
) -> Tensor:
    """The transpose of `conv3d`, with a weight of shape (in, out / group, *kernel)."""
    window = sliding("conv3d_transpose", 3, 1, stride, pad_mode, padding, dilation)
    return convolve_transposed(window, inputs, weight, None, group, output_padding)
