"""Convolutions, and the other operators on the cells of each window."""

import numpy as np
from operators.record import Op, real, uniform
from operators.sliding import adjoint, cells, channels_last, convolved, windows
from scipy.ndimage import map_coordinates

F = "mint.nn.functional"
FOLDING = {"kernel": (2, 3), "stride": (2, 1), "pads": [(1, 1), (0, 0)], "dilation": (2, 1)}


def columns(x):
    found = cells(x, **FOLDING)
    return found.reshape(*x.shape[:2], -1, 6).swapaxes(2, 3)


def folded(y):
    return adjoint(columns, (1, 2, 3, 4), y.reshape(1, 2, 6, 4))


def as_channels(found):
    moved = np.moveaxis(found, -1, 1)
    return moved.reshape(len(found), -1, *moved.shape[3:])


def deformed(x, w, offsets, b):
    """A 2 x 2 filter with a stride of 2 and one row of padding on top; two channels share each offset."""
    across, down, mask = offsets.reshape(3, 2, 2, 2, 2, 2)
    read = np.zeros((4, 2, 2, 2, 2))
    for c, i, j, row, column in np.ndindex(read.shape):
        at = c // 2, i, j, row, column
        point = [[2 * row + i - 1 + down[at]], [2 * column + j + across[at]]]
        read[c, i, j, row, column] = (
            mask[at] * map_coordinates(x[0, c], point, order=1, mode="grid-constant")[0]
        )
    return np.einsum("cijhw,ocij->ohw", read, w)[None] + b[:, None, None]


RECORDS = [
    Op(
        "ops.conv1d",
        lambda x, w, b: convolved(x, w, b, 2, stride=2, pads=(1, 2), dilation=2),
        (real(2, 4, 6), real(2, 2, 3), real(2)),
        lambda op, x, w, b: op(x, w, b, 2, "same", 0, 2, 2),
    ),
    Op(
        "ops.conv2d",
        lambda x, w, b: convolved(x, w, b, stride=2, pads=(0, 1)),
        (real(2, 2, 4, 4), real(3, 2, 3, 3), real(3)),
        lambda op, x, w, b: op(x, w, b, 2, "same"),
        misuse=(lambda op, x, w, b: op(x[:, :1], w), RuntimeError),
    ),
    Op(
        "ops.conv3d",
        lambda x, w: convolved(x, w, pads=[(1, 1), (0, 0), (1, 1)], dilation=(2, 1, 1)),
        (real(1, 2, 3, 3, 2), real(2, 2, 2, 2, 2)),
        lambda op, x, w: op(x, w, None, 1, "pad", (1, 0, 1), (2, 1, 1)),
        misuse=(lambda op, x, w: op(x, w, padding=1), ValueError),
    ),
    Op(
        f"{F}.conv1d",
        lambda x, w: convolved(x, w, pads=(1, 2)),
        (real(1, 2, 5), real(3, 2, 4)),
        lambda op, x, w: op(x, w, padding="same"),
        misuse=(lambda op, x, w: op(x, w, None, 2, "same"), ValueError),
    ),
    Op(
        f"{F}.conv2d mint.conv2d",
        lambda x, w, b: convolved(x, w, b, 2, stride=(2, 1), pads=[(1, 1), (2, 2)], dilation=2),
        (real(1, 2, 5, 3), real(4, 1, 2, 2), real(4)),
        lambda op, x, w, b: op(x, w, b, (2, 1), (1, 2), 2, 2),
    ),
    Op(
        f"{F}.conv3d",
        lambda x, w: convolved(x[None], w, stride=2, pads=1)[0],
        (real(2, 3, 3, 2), real(2, 2, 2, 2, 2)),
        lambda op, x, w: op(x, w, None, 2, 1),
    ),
    Op(
        "ops.Conv2D",
        channels_last(lambda x, w: convolved(x, w, stride=(1, 2), pads=[(0, 1), (2, 0)])),
        (real(1, 4, 4, 2), real(3, 2, 3, 2)),
        attributes=(3, (2, 3), 1, "pad", (0, 1, 2, 0), (1, 1, 1, 2), 1, 1, "NHWC"),
    ),
    Op(
        "ops.Conv3D",
        lambda x, w: convolved(x, w, pads=(0, 1)),
        (real(1, 2, 2, 3, 2), real(2, 2, 2, 2, 2)),
        attributes=(2, 2, 1, "same"),
    ),
    Op(
        "ops.DepthwiseConv2dNative",
        lambda x, w: np.einsum("nchwij,mcij->ncmhw", windows(x, 2), w).reshape(1, 6, 2, 3),
        (real(1, 3, 3, 4), real(2, 3, 2, 2)),
        attributes=(2, 2),
    ),
    Op(
        "ops.Conv2DTranspose ops.Conv2DBackpropInput",
        lambda y, w: adjoint(lambda x: convolved(x, w, stride=2, pads=[(0, 1), (1, 1)]), (1, 2, 4, 3), y),
        (real(1, 3, 2, 2), real(3, 2, 3, 3)),
        lambda op, y, w: op(y, w, (1, 2, 4, 3)),
        attributes={"out_channel": 3, "kernel_size": 3, "pad_mode": "same", "stride": 2},
        misuse=(lambda op, y, w: op(y, w, (1, 2, 9, 3)), ValueError),
    ),
    Op(
        f"ops.conv_transpose2d {F}.conv_transpose2d",
        lambda y, w, b: (
            adjoint(lambda x: convolved(x, w, 0, 2, stride=2, pads=1), (1, 2, 4, 3), y) + b[:, None, None]
        ),
        (real(1, 4, 2, 2), real(4, 1, 3, 3), real(2)),
        lambda op, y, w, b: op(y, w, b, 2, 1, (1, 0), 2),
        misuse=(lambda op, y, w, b: op(y, w, b, 2, 1, 2, 2), ValueError),
    ),
    Op(
        "ops.conv3d_transpose",
        lambda y, w: adjoint(lambda x: convolved(x, w, stride=2), (1, 1, 2, 4, 5), y),
        (real(1, 2, 1, 2, 2), real(2, 1, 1, 2, 3)),
        lambda op, y, w: op(y, w, "valid", 0, 2),
    ),
    Op(
        "ops.Conv3DTranspose",
        lambda y, w: adjoint(lambda x: convolved(x, w, stride=2, pads=1), (1, 1, 3, 3, 3), y),
        (real(1, 2, 2, 2, 2), real(2, 1, 2, 2, 2)),
        attributes=(2, 1, 2, 1, "pad", 1, 2, 1, 1, 1),
    ),
    Op(
        "ops.Dilation2D",
        lambda x, w: (cells(x, 2, (1, 2), [(1, 1), (0, 1)], (2, 1), -np.inf) + w.reshape(2, 1, 1, 4)).max(-1),
        (real(1, 2, 4, 5) - 3, real(2, 2, 2)),
        attributes=((1, 2), (2, 1)),
    ),
    Op(
        f"ops.unfold Tensor.unfold {F}.unfold",
        lambda x: columns(x).reshape(1, 12, 4),
        (real(1, 2, 3, 4),),
        lambda op, x: op(x, (2, 3), (2, 1), (1, 0), (2, 1)),
        misuse=(lambda op, x: op(x, 5), ValueError),
    ),
    Op("ops.Im2Col", columns, (real(1, 2, 3, 4),), attributes=((2, 3), (2, 1), (2, 1), (1, 0))),
    Op(
        f"ops.fold Tensor.fold {F}.fold",
        folded,
        (real(1, 12, 4),),
        lambda op, y: op(y, (3, 4), (2, 3), (2, 1), (1, 0), (2, 1)),
        misuse=(lambda op, y: op(y, (9, 9), 2), ValueError),
    ),
    Op(
        "ops.col2im Tensor.col2im",
        folded,
        (real(1, 2, 6, 4),),
        lambda op, y: op(y, (3, 4), (2, 3), (2, 1), (1, 0), (2, 1)),
    ),
    Op(
        "ops.Col2Im",
        folded,
        (real(1, 2, 6, 4),),
        lambda op, y: op(y, (3, 4)),
        attributes=((2, 3), (2, 1), (1, 0), (2, 1)),
    ),
    Op(
        "ops.ExtractImagePatches",
        lambda x: as_channels(cells(x, 2, (2, 1), [(0, 1), (1, 1)], (1, 2))),
        (real(1, 2, 3, 4),),
        attributes=([1, 1, 2, 2], [1, 1, 2, 1], [1, 1, 1, 2], "same"),
    ),
    Op(
        "ops.ExtractVolumePatches",
        lambda x: as_channels(cells(x, (1, 2, 2))),
        (real(1, 2, 2, 3, 3),),
        attributes=((1, 1, 1, 2, 2), (1, 1, 1, 1, 1), "VALID"),
    ),
    Op(
        "ops.deformable_conv2d",
        deformed,
        (real(1, 4, 3, 4), real(2, 4, 2, 2), uniform(-0.9, 0.9, 1, 24, 2, 2), real(2)),
        lambda op, x, w, offsets, b: op(
            x, w, offsets, (2, 2), (1, 1, 2, 2), (1, 0, 0, 0), b, deformable_groups=2
        ),
        misuse=(lambda op, x, w, offsets, b: op(x, w, offsets, (2, 2), 1, 0), ValueError),
    ),
    Op(
        "ops.DeformableOffsets",
        lambda x: x[:, :, [0, 1, 1, 2]][..., [0, 1, 2, 3]],
        (real(1, 2, 3, 4),),
        lambda op, x: op(x, x.new_zeros((1, 8, 2, 2))),
        attributes=((1, 1, 1, 2), (0, 0, 0, 0), (2, 2), (1, 1, 1, 1), "NCHW", 1, False),
    ),
]

RECORDS += [
    Op(
        "mint.conv_tbc",
        lambda x, w, b: convolved(x.transpose(1, 2, 0), w.T, b, pads=(1, 1)).transpose(2, 0, 1),
        (real(4, 2, 3), real(2, 3, 2), real(2)),
        lambda op, x, w, b: op(x, w, b, 1),
    )
]
