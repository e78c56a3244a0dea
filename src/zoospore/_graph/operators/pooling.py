"""Pools and their gradients."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.operators import HALVES, neutral
from zoospore._graph.ir.records import Record, TypeRule, define
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.shapes import Ints, image, is_channels_last, per_axis, require, require_floats
from zoospore._graph.rules.sharding import by_sample
from zoospore._graph.rules.writer import Term, Window, Writer, fixed, fixed_per_axis


def _window_count(length: int, taps: int, step: int, pad: int, gap: int, ceil: bool) -> int:
    room = 2 * pad - (taps - 1) * gap - 1
    # The last window has to start inside the input.
    return (length + (min(room + step - 1, pad - 1) if ceil else room)) // step + 1


def _require_images(rank: int, x: TensorType) -> None:
    """A batch of them, or one that is row-major."""
    require_floats(x)
    require(len(x.shape) == rank + 2 or (len(x.shape) == rank + 1 and x.is_row_major))


def _pooled(
    rank: int, x: TensorType, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool
) -> TensorType:
    _require_images(rank, x)
    settings, counts = (per_axis(each, rank) for each in (size, stride or size, padding, dilation)), []
    for length, taps, step, pad, gap in zip(x.shape[-rank:], *settings, strict=True):
        require(taps > 0, step > 0, gap > 0, 0 <= pad <= taps // 2)
        counts.append(_window_count(length, taps, step, pad, gap, ceil))
    return _adaptive_type(rank, x, counts)


def _with_positions(values: TensorType) -> list[TensorType]:
    return [values, values._replace(dtype=torch.int64)]


def _max_pool_types(
    rank: int,
    x: TensorType,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> list[TensorType]:
    return _with_positions(_pooled(rank, x, size, stride, padding, dilation, ceil))


def _average_pool_type(
    rank: int,
    x: TensorType,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> TensorType:
    require(divisor != 0)
    if rank == 3:
        require(x.dtype not in HALVES, *map(operator.ge, x.shape[-3:], per_axis(size, 3)))
    return _pooled(rank, x, size, stride, padding, [1], ceil)


def _adaptive_type(rank: int, x: TensorType, sizes: Ints) -> TensorType:
    _require_images(rank, x)
    # The kernels for volumes differ in the layouts that they keep.
    require(len(sizes) == rank, *(size > 0 for size in sizes), rank == 2 or x.is_row_major)
    return image(x, (*x.shape[:-rank], *sizes), len(x.shape) == rank + 2 and is_channels_last(x))


def _adaptive_max_types(rank: int, x: TensorType, sizes: Ints) -> list[TensorType]:
    return _with_positions(_adaptive_type(rank, x, sizes))


def _gradient_type(rank: int, g: TensorType, x: TensorType, *_: object) -> TensorType:
    require(rank == 2 or g.is_row_major)
    return _adaptive_type(rank, x, x.shape[-rank:])


def _pool_window(count: int, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil: bool) -> Window:
    """Rounding up becomes more padding at the end."""
    size, stride, before, dilation = (
        fixed_per_axis(v, count) for v in (size, stride or size, padding, dilation)
    )
    axes = zip(size, stride, before, dilation, strict=True)
    after = [min(pad + step - 1, (taps - 1) * gap) if ceil else pad for taps, step, pad, gap in axes]
    return Window(size, stride, before, after, dilation)


def _batched(x: Term, count: int) -> Term:
    """The channels become the samples, of which alone a runtime takes none."""
    return x if x.rank == count + 2 else x.writer.unsqueeze(x, 1).shaped([x.shape[0], 1, *x.shape[1:]])


def _unbatched(result: Term, x: Term, count: int) -> Term:
    return result if x.rank == count + 2 else x.writer.take(result, x.writer.term(0, torch.int64), 1)


def _export_max_pool(
    count: int,
    w: Writer,
    out: TensorType,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> Term:
    window = _pool_window(count, size, stride, padding, dilation, ceil)
    return _unbatched(w.max_pool(_batched(x, count), window), x, count)


def _export_average_pool(
    count: int,
    w: Writer,
    out: TensorType,
    x: Term,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Term:
    window, padded = _pool_window(count, size, stride, padding, [1], False), _batched(x, count)
    if divisor or ceil or (any(window.before) and not counts_padding):
        raise Unsupported("not every window is divided by its size")
    if any(window.before):
        padded = w.pad(padded, [0, 0, *window.before], [0, 0, *window.after], 0)
    return _unbatched(w.average_pool(padded, window.size, window.stride), x, count)


def _export_adaptive_average(w: Writer, out: TensorType, x: Term, sizes: Ints) -> Term:
    if set(sizes) == {1}:
        return w.reduce("Mean", x, range(x.rank - len(sizes), x.rank), True)
    pairs = [(fixed(old), fixed(new)) for old, new in zip(x.shape[-len(sizes) :], sizes, strict=True)]
    if any(old % new for old, new in pairs):
        raise Unsupported("its windows differ in size")
    steps = [old // new for old, new in pairs]
    return _export_average_pool(len(sizes), w, out, x, steps, steps)


def _sliding(ceil: bool, length: int, taps: int, step: int, pad: int, gap: int) -> torch.Tensor:
    """The positions `[window, tap]` along an axis. Some lie in the padding, or beyond."""
    starts = torch.arange(_window_count(length, taps, step, pad, gap, ceil)) * step - pad
    return starts[:, None] + torch.arange(taps) * gap


def _adaptive(length: int, count: int) -> torch.Tensor:
    """As `_sliding`. A short window is filled up with -1."""
    windows = torch.arange(count)[:, None]
    places = windows * length // count + torch.arange((length + 2 * count - 2) // count)
    return torch.where(places * count < (windows + 1) * length, places, -1)


def _gathered(x: torch.Tensor, axis: int, places: torch.Tensor) -> torch.Tensor:
    """A negative `axis` becomes that of the windows, and the taps go last."""
    return torch.unflatten(x.index_select(axis, places.flatten()), axis, places.shape).movedim(axis, -1)


def _is_inside(places: torch.Tensor, length: int) -> torch.Tensor:
    return (places >= 0) & (places < length)


def _maxima(x: torch.Tensor, windows: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """With their positions in the flattened plane. The last axis goes first, so that the first one wins."""
    plane = x.shape[-len(windows) :]
    positions = torch.arange(math.prod(plane)).reshape(plane).expand(x.shape)
    for at, places in enumerate(reversed(windows), 1):
        is_inside = _is_inside(places, plane[-at])
        first = torch.where(is_inside, places, plane[-at] - 1).amin(1, True)
        places = torch.where(is_inside, places, first)
        x, tap = _gathered(x, -at, places).max(-1)
        # A dilated window may miss the image altogether.
        x = torch.where(is_inside.any(1)[:, *[None] * (at - 1)], x, neutral("amax", x.dtype))
        positions = _gathered(positions, -at, places).gather(-1, tap[..., None])[..., 0]
    return [x, positions]


def _sums(x: torch.Tensor, axis: int, places: torch.Tensor, counted: torch.Tensor | None) -> torch.Tensor:
    """Of the windows along a negative axis, each divided by the number of its `counted` taps."""
    is_inside, trailing = _is_inside(places, x.shape[axis]), [None] * (-1 - axis)
    taps = _gathered(x, axis, torch.where(is_inside, places, 0))
    total = torch.where(is_inside[:, *trailing], taps, 0).sum(-1)
    return total if counted is None else total / counted.sum(1)[:, *trailing]


def _max_pool(
    count: int,
    x: torch.Tensor,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil: bool = False,
) -> list[torch.Tensor]:
    settings = (per_axis(each, count) for each in (size, stride or size, padding, dilation))
    return _maxima(x, [_sliding(ceil, *axis) for axis in zip(x.shape[-count:], *settings, strict=True)])


def _average_pool(
    count: int,
    x: torch.Tensor,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> torch.Tensor:
    settings = (per_axis(each, count) for each in (size, stride or size, padding))
    for axis, taps, step, pad in zip(range(-count, 0), *settings, strict=True):
        places = _sliding(ceil, length := x.shape[axis], taps, step, pad, 1)
        counted = places < length + pad if counts_padding else _is_inside(places, length)
        x = _sums(x, axis, places, None if divisor else counted)
    return x / divisor if divisor else x


def _adaptive_average(x: torch.Tensor, sizes: Ints) -> torch.Tensor:
    for axis, size in enumerate(sizes, -len(sizes)):
        places = _adaptive(x.shape[axis], size)
        x = _sums(x, axis, places, places >= 0)
    return x


def _adaptive_maxima(x: torch.Tensor, sizes: Ints) -> list[torch.Tensor]:
    return _maxima(x, [*map(_adaptive, x.shape[-len(sizes) :], sizes)])


def _pool(base: Record, rank: int, types: TypeRule, **rules: object) -> Record:
    return replace(base, types=partial(types, rank), **rules)  # type: ignore[arg-type]


_PLANE = Record(takes_any_layout=True, shard=by_sample)
_BY_SAMPLE = Record(shard=by_sample)
for _rank, _base in ((2, _PLANE), (3, _BY_SAMPLE)):
    _rules = {"export": partial(_export_max_pool, _rank), "for_export": partial(_max_pool, _rank)}
    define(f"max_pool{_rank}d_with_indices", _pool(_base, _rank, _max_pool_types, **_rules))
    _rules = {"export": partial(_export_average_pool, _rank), "for_export": partial(_average_pool, _rank)}
    define(f"avg_pool{_rank}d", _pool(_base, _rank, _average_pool_type, **_rules))
    _backward = replace(_base, types=partial(_gradient_type, _rank))
    define(f"max_pool{_rank}d_with_indices_backward avg_pool{_rank}d_backward", _backward)
    define(
        f"_adaptive_avg_pool{_rank}d",
        _pool(
            _BY_SAMPLE, _rank, _adaptive_type, export=_export_adaptive_average, for_export=_adaptive_average
        ),
    )
    define(
        f"adaptive_max_pool{_rank}d",
        _pool(_BY_SAMPLE, _rank, _adaptive_max_types, for_export=_adaptive_maxima),
    )
    define(
        f"_adaptive_avg_pool{_rank}d_backward adaptive_max_pool{_rank}d_backward",
        replace(_backward, takes_any_layout=False),
    )


def _windows(sizes: Ints, taps: Ints, dilation: Ints, padding: Ints, stride: Ints) -> int:
    axes = zip(sizes, *(per_axis(each, 2) for each in (taps, stride, padding, dilation)), strict=True)
    counts = [_window_count(size, cells, step, pad, gap, False) for size, cells, step, pad, gap in axes]
    require(*(count > 0 for count in counts))
    return math.prod(counts)


def _columns_shapes(x: TensorType, taps: Ints, *settings: Ints) -> list[Ints]:
    return [(*x.shape[:-3], x.shape[-3] * math.prod(taps), _windows(x.shape[-2:], taps, *settings))]


def _folded_shapes(x: TensorType, sizes: Ints, taps: Ints, *settings: Ints) -> list[Ints]:
    require(x.shape[-2] % math.prod(taps) == 0, x.shape[-1] == _windows(sizes, taps, *settings))
    return [(*x.shape[:-2], x.shape[-2] // math.prod(taps), *sizes)]


define("im2col", Record(shapes=_columns_shapes))
define("col2im", Record(shapes=_folded_shapes))
