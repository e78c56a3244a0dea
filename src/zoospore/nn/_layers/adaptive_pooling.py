"""Pooling to a given size, and unpooling."""

from collections.abc import Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._eager.operators.nn import adaptive_pooling, fractional_pooling
from zoospore._eager.operators.nn.adaptive_pooling import OutputSize
from zoospore._eager.operators.nn.windows import Sizes
from zoospore._eager.tensor.tensor import Tensor


class _Adaptive(Cell):
    _rank: int

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        adaptive_pooling.check_output_size(type(self).__name__, output_size, self._rank)
        self.output_size = output_size


class AdaptiveAvgPool1d(_Adaptive):
    """The means of `output_size` bins that cover each sequence."""

    _rank = 1

    def construct(self, input: Tensor) -> Tensor:
        return adaptive_pooling.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_Adaptive):
    """The means of `output_size` bins that cover each image."""

    _rank = 2

    def construct(self, input: Tensor) -> Tensor:
        return adaptive_pooling.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_Adaptive):
    """The means of `output_size` bins that cover each volume."""

    _rank = 3

    def construct(self, input: Tensor) -> Tensor:
        return adaptive_pooling.adaptive_avg_pool3d(input, self.output_size)


class AdaptiveMaxPool1d(_Adaptive):
    """The maxima of `output_size` bins that cover each sequence."""

    _rank = 1

    def construct(self, x: Tensor) -> Any:
        return adaptive_pooling.adaptive_max_pool1d(x, self.output_size)


class _AdaptiveMax(_Adaptive):
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


class AdaptiveMaxPool2d(_AdaptiveMax):
    """The maxima of `output_size` bins that cover each image."""

    _rank = 2

    def construct(self, input: Tensor) -> Any:
        return adaptive_pooling.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool3d(_AdaptiveMax):
    """The maxima of `output_size` bins that cover each volume."""

    _rank = 3

    def construct(self, input: Tensor) -> Any:
        return adaptive_pooling.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class _Fractional(Cell):
    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.output_size, self.output_ratio = kernel_size, output_size, output_ratio
        self.return_indices, self._random_samples = return_indices, _random_samples


class FractionalMaxPool2d(_Fractional):
    """The maxima of randomly spaced windows of an image."""

    def construct(self, input: Tensor) -> Any:
        return fractional_pooling.fractional_max_pool2d(
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class FractionalMaxPool3d(_Fractional):
    """The maxima of randomly spaced windows of a volume."""

    def construct(self, input: Tensor) -> Any:
        return fractional_pooling.fractional_max_pool3d(
            input,
            self.kernel_size,
            self.output_size,
            self.output_ratio,
            self.return_indices,
            self._random_samples,
        )


class _Unpool(Cell):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding


class MaxUnpool1d(_Unpool):
    """Puts the maxima of `MaxPool1d` back where `indices` say, among zeros."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return adaptive_pooling.max_unpool1d(
            x, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool2d(_Unpool):
    """Puts the maxima of `MaxPool2d` back where `indices` say, among zeros."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return adaptive_pooling.max_unpool2d(
            x, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class MaxUnpool3d(_Unpool):
    """Puts the maxima of `MaxPool3d` back where `indices` say, among zeros."""

    def construct(self, x: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return adaptive_pooling.max_unpool3d(
            x, indices, self.kernel_size, self.stride, self.padding, output_size
        )
