"""NumPy references for operators on sliding windows and for resampling."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def windows(x, kernel, stride=1, pads=0, dilation=1, fill=0):
    """The axes (batch, channel, *position, *cell). `pads` is a number or a (before, after) for each axis."""
    rank = x.ndim - 2
    kernel, stride, dilation = (np.broadcast_to(setting, rank) for setting in (kernel, stride, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *np.broadcast_to(pads, (rank, 2))], constant_values=fill)
    every = sliding_window_view(x, (kernel - 1) * dilation + 1, tuple(range(2, x.ndim)))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def cells(x, *settings, **more):
    """`windows` with one last axis for the cells."""
    found = windows(x, *settings, **more)
    return found.reshape(*found.shape[: x.ndim], -1)


def convolved(x, w, b=0, groups=1, **settings):
    patches = np.split(cells(x, w.shape[2:], **settings), groups, 1)
    filters = np.split(w.reshape(*w.shape[:2], -1), groups)
    y = np.concatenate(
        [np.einsum("nc...k,ock->n...o", *pair) for pair in zip(patches, filters, strict=True)], -1
    )
    return np.moveaxis(y + b, -1, 1)


def adjoint(linear, shape, y):
    """The transpose of a linear map on arrays of `shape`, applied to `y`."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.array([(linear(unit) * y).sum() for unit in units]).reshape(shape)


def along(x, function, *sizes):
    """Applies `function(line, size)` along each of the last axes."""
    for axis, size in enumerate(sizes, x.ndim - len(sizes)):
        x = np.apply_along_axis(function, axis, x, size)
    return x


def channels_last(reference):
    return lambda *arrays: np.moveaxis(reference(*(np.moveaxis(a, -1, 1) for a in arrays)), 1, -1)
