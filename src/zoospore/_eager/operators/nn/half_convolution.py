"""Eager convolutions of 16-bit operands on a CPU that has no instructions for them.

The weight is widened some output channels at a time, in both directions, and the tape keeps 16-bit tensors.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import torch

from zoospore._eager.operators.linalg.halves import BLOCK

#: A narrower block would spend more on rearranging the image than on convolving it.
_LEAST_CHANNELS = 64


class Settings(NamedTuple):
    """What `torch.convolution` takes after its operands."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int


def _blocks(x: torch.Tensor, w: torch.Tensor, settings: Settings) -> Iterator[tuple[slice, torch.Tensor]]:
    """Ranges of output channels, with their filters in float32. Grouped filters are few, and stay whole."""
    axis, most = int(settings.transposed), max(BLOCK, x.numel())
    if settings.groups > 1 or w.numel() <= most:
        yield slice(None), w.float()
        return
    step = max(most * w.shape[axis] // w.numel(), _LEAST_CHANNELS)
    for at, filters in enumerate(w.split(step, axis)):
        yield slice(at * step, (at + 1) * step), filters.float().contiguous()


def _joined(pieces: list[torch.Tensor], axis: int) -> torch.Tensor:
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, axis)


class _Call(Protocol):
    saved_tensors: tuple[torch.Tensor, ...]
    needs_input_grad: tuple[bool, ...]
    settings: Settings

    def save_for_backward(self, *tensors: torch.Tensor) -> None: ...


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: _Call, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings
    ) -> torch.Tensor:
        ctx.save_for_backward(x, w)
        ctx.settings, wide = settings, x.float()
        pieces = [
            torch.convolution(wide, filters, None if b is None else b[some].float(), *settings).to(x.dtype)
            for some, filters in _blocks(x, w, settings)
        ]
        return _joined(pieces, 1)

    @staticmethod
    def backward(ctx: _Call, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (g,), (x, w), settings, wanted = cotangents, ctx.saved_tensors, ctx.settings, ctx.needs_input_grad
        wide, of_image, of_filters = x.float(), None, []
        for some, filters in _blocks(x, w, settings):
            term, piece, _ = torch.ops.aten.convolution_backward(
                g[:, some].float(), wide, filters, None, *settings, (*wanted[:2], False)
            )
            if wanted[0]:
                of_image = term if of_image is None else of_image + term
            if wanted[1]:
                of_filters.append(piece.to(w.dtype))
        return (
            None if of_image is None else of_image.to(x.dtype),
            _joined(of_filters, int(settings.transposed)) if wanted[1] else None,
            g.sum((0, *range(2, g.ndim)), dtype=torch.float32).to(g.dtype) if wanted[2] else None,
            None,
        )


def convolve(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor | None, settings: Settings) -> torch.Tensor:
    """`torch.convolution`, also for one image without a batch axis."""
    if x.ndim < w.ndim:
        return convolve(x[None], w, b, settings)[0]
    channels = w.shape[1] * settings.groups if settings.transposed else len(w)
    if b is not None and b.shape != (channels,):
        raise RuntimeError(f"the bias must have one element for each of the {channels} output channels")
    result: torch.Tensor = _Convolution.apply(x, w, b, settings)
    return result
