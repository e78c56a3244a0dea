"""The geometry of a window that slides over an image, with MindSpore's three padding modes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.nn import functional

from zoospore._core import checks
from zoospore._core.holder import unwrap, wrap
from zoospore._core.shapes import are_known

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

Sizes = int | Sequence[int]
#: The cells before and after each spatial axis.
Pads = Sequence[tuple[int, int]]
#: Working out a geometry takes longer than a small kernel does, so this many of them are kept.
REMEMBERED = 4096


class Window(NamedTuple):
    """Checked settings, each with one entry for every spatial axis. `sliding` makes them."""

    operator: str
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    mode: str
    pads: Pads

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def spans(self) -> list[int]:
        """The cells from a window's first to its last."""
        return [gap * (size - 1) + 1 for size, gap in zip(self.kernel, self.dilation, strict=True)]

    def pads_for(self, sizes: Sequence[int]) -> Pads:
        """The padding of an image of these sizes. 'same' puts an odd cell at the end."""
        if self.mode != "same":
            return self.pads
        pads = []
        for size, span, step in zip(sizes, self.spans, self.stride, strict=True):
            total = torch.sym_max(span - 1 - (size - 1) % step, 0)
            pads.append((total // 2, total - total // 2))
        return tuple(pads)

    def counts(self, sizes: Sequence[int], pads: Pads, ceil_mode: bool = False) -> tuple[int, ...]:
        """The windows along each axis. `ceil_mode` adds a partial one, if it starts before the image ends."""
        counts = []
        for size, (before, after), span, step in zip(sizes, pads, self.spans, self.stride, strict=True):
            room = before + after - span
            last = torch.sym_max(room, torch.sym_min(room + step, before) - 1) if ceil_mode else room
            counts.append((size + last) // step + 1)
        return tuple(counts)

    def fit(self, sizes: Sequence[int], ceil_mode: bool = False) -> tuple[Pads, tuple[int, ...]]:
        """The padding and the number of windows, of which there has to be one at least."""
        return (_fit if are_known(sizes) else _fit.__wrapped__)(self, tuple(sizes), ceil_mode)


@lru_cache(REMEMBERED)
def _fit(window: Window, sizes: tuple[int, ...], ceil_mode: bool) -> tuple[Pads, tuple[int, ...]]:
    pads = window.pads_for(sizes)
    counts = window.counts(sizes, pads, ceil_mode)
    if any(count < 1 for count in counts):
        raise ValueError(
            f"For '{window.operator}', a window of {tuple(window.spans)} does not fit an image of {sizes}."
        )
    return pads, counts


def spatial(operator: str, argument: str, value: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    """One int for each spatial axis. Entries for the batch and the channels may be given too."""
    if type(value) is int and value >= least:
        return (value,) * rank
    values = checks.integers(operator, argument, value, least)
    if len(values) == rank + 2 and values[0] == 1 and 1 in (values[1], values[-1]):
        return values[2:] if values[1] == 1 else values[1:-1]
    return values if len(values) == rank else checks.per_axis(operator, argument, value, rank, least)


def sliding(
    operator: str,
    rank: int,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
) -> Window:
    """`padding` is one int, one for each axis, or a first and a last for each axis."""
    settings = kernel_size, stride, padding, dilation
    plain = all(
        type(each) is int or (type(each) is tuple and {*map(type, each)} == {int}) for each in settings
    )
    return (_remembered_window if plain else _window)(operator, rank, str(pad_mode), *settings)


def _window(
    operator: str, rank: int, pad_mode: str, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Window:
    mode = checks.one_of(operator, "pad_mode", pad_mode.lower(), ("valid", "same", "pad"))
    cells = checks.integers(operator, "padding", padding, 0)
    if len(cells) == 2 * rank:
        pads = tuple(zip(cells[::2], cells[1::2], strict=True))
    elif len(cells) in (1, rank):
        pads = tuple([(count, count) for count in cells]) * (rank // len(cells))
    else:
        raise ValueError(
            f"For '{operator}', 'padding' must be 1, {rank} or {2 * rank} ints, but got {padding}."
        )
    if mode != "pad" and any(cells):
        raise ValueError(f"For '{operator}', padding={padding} needs pad_mode='pad', but it is {pad_mode!r}.")
    return Window(
        operator,
        spatial(operator, "kernel_size", kernel_size, rank),
        spatial(operator, "stride", stride, rank),
        spatial(operator, "dilation", dilation, rank),
        mode,
        pads,
    )


_remembered_window = lru_cache(REMEMBERED)(_window)


def images(operator: str, input: Tensor, rank: int) -> torch.Tensor:
    """The payload of one image with `rank` spatial axes, or of a batch of them."""
    x = unwrap(operator, input)
    checks.rank(operator, x, rank + 1, rank + 2)
    return x


def padded(x: torch.Tensor, pads: Pads, value: float = 0) -> torch.Tensor:
    """The last axes with `pads` added; a negative count cuts."""
    cells = [count for pair in reversed(pads) for count in pair]
    return functional.pad(x, cells, value=value) if not are_known(cells) or any(cells) else x


def lowest(dtype: torch.dtype) -> float:
    """Padding that never wins a maximum."""
    return -torch.inf if dtype.is_floating_point else torch.iinfo(dtype).min


def patches(window: Window, x: torch.Tensor, value: float = 0) -> torch.Tensor:
    """Every window's cells, with the axes (batch, channel, *position, *cell)."""
    checks.rank(window.operator, x, window.rank + 2)
    x = padded(x, window.fit(x.shape[2:])[0], value)
    for axis, (span, step) in enumerate(zip(window.spans, window.stride, strict=True), 2):
        x = x.unfold(axis, span, step)
    cells: list[Any] = [slice(None, None, gap) for gap in window.dilation]
    return x[..., *cells]


def check_format(operator: str, data_format: str, rank: int) -> str:
    axes = "DHW"[-rank:]
    return checks.one_of(operator, "data_format", data_format, (f"NC{axes}", f"N{axes}C"))


def channels_first(input: Tensor, data_format: str) -> Tensor:
    """A tensor in `data_format` as the kernels take it."""
    if data_format[1] == "C":
        return input
    return wrap(images(data_format, input, len(data_format) - 2).movedim(-1, 1 - len(data_format)))


def in_format(result: Tensor, data_format: str) -> Tensor:
    """A kernel's result in `data_format`."""
    return result if data_format[1] == "C" else wrap(result._data.movedim(1 - len(data_format), -1))


def sizes_in(operator: str, shape: Any, data_format: str) -> tuple[int, ...]:
    """The spatial sizes in a whole shape."""
    sizes = checks.integers(operator, "shape", shape, 0)
    if len(sizes) != len(data_format):
        raise ValueError(f"For '{operator}', expected a shape {data_format}, but got {sizes}.")
    return sizes[2:] if data_format[1] == "C" else sizes[1:-1]
