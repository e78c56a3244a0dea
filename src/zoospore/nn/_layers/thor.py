"""Layers that keep what THOR needs: the second moments of their inputs (A) and of their gradients (G)."""

import math
from collections.abc import Callable, Sequence

import torch

from zoospore._cell.cell import Cell
from zoospore._cell.recasting import recast, replace_child
from zoospore._core import dtypes, staging
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.dtypes import Type
from zoospore._core.holder import wrap
from zoospore._eager.operators.linalg import products
from zoospore._eager.operators.nn import convolution, embeddings, patches
from zoospore._eager.operators.nn.windows import Sizes, channels_first, in_format
from zoospore._eager.operators.optim import curvature
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.tensor.initializers import Init
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import Dense
from zoospore.nn._layers.convolution import Conv2d
from zoospore.nn._layers.embeddings import Embedding, EmbeddingLookup


@staging.opaque
def _observed(y: Tensor, x: Tensor, observe: Callable[[Tensor, Tensor], None]) -> Tensor:
    """`y`. A backward pass shows `x` and the gradient of `y` to `observe`, so inference pays nothing."""

    def backward(saved: Sequence[torch.Tensor], given: Sequence[torch.Tensor]) -> list[torch.Tensor | None]:
        staging.callee(observe)(wrap(saved[1].detach()), wrap(given[0].detach()))
        return [given[0], None]

    return wrap(with_gradient([y._data], [y._data, x._data.detach()], backward, alone=False)[0])


def _like(x: Tensor, weight: Tensor | None) -> Tensor | None:
    return None if weight is None else weight.astype(x.dtype)


class ThorLayer(Cell):
    #: The factors stay float32 under `to_float`, so these layers cast their weights themselves.
    _keeps_weight_dtype = True
    #: Whether a backward pass updates the factors.
    thor = True
    #: The optimizer's count of steps, and every how many it reads the factors.
    _schedule: tuple[Parameter, int] | None = None
    matrix_a: Parameter
    matrix_g: Parameter

    @property
    def preconditioned(self) -> Parameter:
        """The weight whose gradient the factors are for."""
        raise NotImplementedError

    def _add_factors(self) -> None:
        raise NotImplementedError

    def _measure(self, x: Tensor, gradient: Tensor) -> None:
        raise NotImplementedError

    def _keep(self, name: str, start: Tensor) -> None:
        path, dot, _ = self.preconditioned.name.rpartition(".")
        setattr(self, name, Parameter(start, path + dot + name, requires_grad=False))

    def _observe(self, x: Tensor, gradient: Tensor) -> None:
        if self._schedule is None or self._schedule[0] % self._schedule[1] == 0:
            self._measure(x, gradient)

    def _watched(self, y: Tensor, x: Tensor) -> Tensor:
        return _observed(y, x, self._observe) if self.thor else y


class DenseThor(ThorLayer, Dense):
    """`Dense`, with the factors `matrix_a` and `matrix_g`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: str | Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        Dense.__init__(self, in_channels, out_channels, weight_init, bias_init, has_bias, activation)
        self._add_factors()

    @property
    def preconditioned(self) -> Parameter:
        return self.weight

    def _add_factors(self) -> None:
        self._keep("matrix_a", creation.eye(self.in_channels))
        self._keep("matrix_g", creation.eye(self.out_channels))

    def _measure(self, x: Tensor, gradient: Tensor) -> None:
        writes.assign(self.matrix_a, curvature.second_moment(x))
        writes.assign(self.matrix_g, curvature.second_moment(gradient))

    def construct(self, x: Tensor) -> Tensor:
        y = self._watched(products.dense(x, self.weight.astype(x.dtype), _like(x, self.bias)), x)
        return y if self.activation is None else self.activation(y)


class Conv2dThor(ThorLayer, Conv2d):
    """`Conv2d`, with the factors `matrix_a` and `matrix_g`. Each window of each image is one sample."""

    a_normalizer: Parameter
    g_normalizer: Parameter

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
    ) -> None:
        settings = kernel_size, stride, pad_mode, padding, dilation, group, has_bias, weight_init, bias_init
        Conv2d.__init__(self, in_channels, out_channels, *settings)
        self._add_factors()

    @property
    def preconditioned(self) -> Parameter:
        return self.weight

    def _add_factors(self) -> None:
        self._keep("matrix_a", creation.eye(math.prod(self.weight.shape[1:])))
        self._keep("matrix_g", creation.eye(self.out_channels))
        for name in ("a_normalizer", "g_normalizer"):
            self._keep(name, creation.ones(1))

    def _measure(self, x: Tensor, gradient: Tensor) -> None:
        cells = math.prod(self.kernel_size)
        windows = patches.columns(self._window, x).reshape(
            x.shape[0] * self.group, -1, cells, gradient[0, 0].size
        )
        # A row lists a window's values in the order of the weight's last three axes.
        order = (0, 3, 1, 2) if self.data_format == "NCHW" else (0, 3, 2, 1)
        writes.assign(self.matrix_a, curvature.second_moment(windows.permute(order).flatten(start_dim=2)))
        writes.assign(self.matrix_g, curvature.second_moment(gradient.permute(0, 2, 3, 1)))
        for count in (self.a_normalizer, self.g_normalizer):
            writes.assign(count, gradient[:, 0].size)

    def construct(self, x: Tensor) -> Tensor:
        x, weight = (channels_first(each, self.data_format) for each in (x, self.weight.astype(x.dtype)))
        y = convolution.convolve(self._window, x, weight, _like(x, self.bias), self.group)
        return in_format(self._watched(y, x), self.data_format)


class _TableThor(ThorLayer):
    """The inputs are one-hot, so `matrix_a` is diagonal. It holds the count of each index."""

    embedding_table: Parameter

    @property
    def preconditioned(self) -> Parameter:
        return self.embedding_table

    def _add_factors(self) -> None:
        rows, width = self.embedding_table.shape
        self._keep("matrix_a", creation.zeros(rows))
        self._keep("matrix_g", creation.zeros((width, width)))

    def _measure(self, x: Tensor, gradient: Tensor) -> None:
        writes.assign(self.matrix_a, curvature.occurrences(x, self.matrix_a.size))
        writes.assign(self.matrix_g, curvature.second_moment(gradient))

    def _looked_up(self, ids: Tensor, zeros_outside: bool, max_norm: float | None = None) -> Tensor:
        vectors = self._watched(embeddings.look_up(self.embedding_table, ids, zeros_outside, max_norm), ids)
        return vectors if self._precision is None else vectors.astype(self._precision)


class EmbeddingThor(_TableThor, Embedding):
    """`Embedding`, with the factors `matrix_a` and `matrix_g`."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: Type = dtypes.float32,
        padding_idx: int | None = None,
    ) -> None:
        Embedding.__init__(self, vocab_size, embedding_size, use_one_hot, embedding_table, dtype, padding_idx)
        self._add_factors()

    def construct(self, ids: Tensor) -> Tensor:
        return self._looked_up(ids, self.use_one_hot)


class EmbeddingLookupThor(_TableThor, EmbeddingLookup):
    """`EmbeddingLookup` of float16 vectors, with the factors `matrix_a` and `matrix_g`."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: tuple[int, ...] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
    ) -> None:
        settings = param_init, target, slice_mode, manual_shapes, max_norm, sparse, dtypes.float16
        EmbeddingLookup.__init__(self, vocab_size, embedding_size, *settings)
        self._add_factors()

    def construct(self, indices: Tensor) -> Tensor:
        return self._looked_up(indices, self.target == "CPU", self.max_norm)


_THOR_FORMS: dict[type[Cell], type[ThorLayer]] = {
    Dense: DenseThor,
    Conv2d: Conv2dThor,
    Embedding: EmbeddingThor,
    EmbeddingLookup: EmbeddingLookupThor,
}


def convert_layers(net: Cell) -> None:
    """Replaces the trainable layers below `net`. A subclass may compute otherwise, so it stays as it is."""
    if not isinstance(net, Cell):
        raise TypeError(f"For THOR, the network must be a Cell, but got {type(net).__name__}.")
    cells = [cell for _, cell in net.cells_and_names()]
    for cell in cells[1:]:
        if (kind := _THOR_FORMS.get(type(cell))) and (
            layer := recast(cell, kind)
        ).preconditioned.requires_grad:
            layer._add_factors()
            for parent in cells:
                replace_child(parent, cell, layer)
    net.update_cell_type("second-order")
