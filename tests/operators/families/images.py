"""Resizing, sampling and recolouring images."""

import colorsys

import numpy as np
from operators.record import Op, real, uniform
from operators.sliding import along, channels_last
from scipy.ndimage import map_coordinates

F = "mint.nn.functional"
INTERPOLATE = f"ops.interpolate ops.upsample {F}.interpolate {F}.upsample"
CROPS = np.array([[0.1, 0.2, 0.85, 0.7], [0.9, 0.35, 0.2, 1.3]], np.float32), np.array([1, 0], np.int32)
ROIS = np.array([[1, 1, 2, 6, 5], [0, 2, 0, 3, 7]], np.int32)


# Where `new` cells lie among `old` ones.
def aligned(old, new):
    return np.linspace(0, old - 1, new)


def centred(old, new):
    return (np.arange(new) + 0.5) * old / new - 0.5


def from_start(old, new):
    return np.arange(new) * old / new


def linear(place):
    return lambda line, size: np.interp(place(len(line), size), np.arange(len(line)), line)


def nearest(place, rounding):
    return lambda line, size: line[np.floor(place(len(line), size) + rounding).astype(int)]


def cubic(place, slope, edge):
    """Hermite's curve, whose tangents are `slope` times the difference of a cell's neighbours."""

    def curve(line, size):
        cells, t = np.divmod(place(len(line), size), 1)
        a, b, c, d = (np.pad(line, 2, edge)[cells.astype(int) + shift] for shift in (1, 2, 3, 4))
        return b + (c - b) * t * t * (3 - 2 * t) + slope * t * (1 - t) * ((c - a) * (1 - t) - (d - b) * t)

    return curve


def renormalised_cubic(line, size):
    curve = cubic(centred, 0.5, "constant")
    return curve(line, size) / curve(np.ones_like(line), size)


def area(line, size):
    return np.repeat(line, size).reshape(size, -1).mean(1)


def resized(names, method, old, new, *settings, **fields):
    return Op(
        names, lambda x: along(x, method, *new), (real(1, 2, *old),), lambda op, x: op(x, *settings), **fields
    )


def sampled(x, grid, mode="grid-constant", corners=False):
    sizes = np.array(x.shape[2:])
    points = (grid[0, ..., ::-1] + 1) / 2
    points = np.moveaxis(points * (sizes - 1) if corners else points * sizes - 0.5, -1, 0)
    return np.stack([map_coordinates(plane, points, order=1, mode=mode) for plane in x[0]])[None]


def affine(theta, rows, columns):
    points = np.stack(np.broadcast_arrays(columns, rows[:, None], 1), -1)
    return np.einsum("hwk,njk->nhwj", points, theta)


def at_grid(planes, rows, columns, **border):
    points = np.meshgrid(rows, columns, indexing="ij")
    return np.stack([map_coordinates(plane, points, order=1, **border) for plane in planes])


def cropped(x, boxes, owners):
    crops = [
        at_grid(
            np.moveaxis(x[owner], 2, 0),
            np.linspace(top, bottom, 3) * 4,
            np.linspace(left, right, 2) * 5,
            cval=7,
        )
        for (top, left, bottom, right), owner in zip(boxes, owners, strict=True)
    ]
    return np.moveaxis(crops, 1, 3)


def roi_aligned(x, rois):
    pooled = []
    for owner, left, top, right, bottom in rois:
        rows, columns = (
            np.linspace(a, b + 1, 2 * n + 1)[1::2] / 2 for a, b, n in ((top, bottom, 4), (left, right, 6))
        )
        pooled.append(
            at_grid(x[int(owner)], rows, columns, mode="nearest").reshape(-1, 2, 2, 3, 2).mean((2, 4))
        )
    return np.stack(pooled)


def each_pixel(function):
    return lambda x, *amount: np.apply_along_axis(lambda pixel: function(*pixel, *amount), -1, x)


def adjusted(red, green, blue, turn, scale):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + turn) % 1, min(saturation * scale, 1), value)


RECORDS = [
    resized(
        INTERPOLATE, nearest(from_start, 0), (3, 4), (5, 3), (5, 3), misuse=(lambda op, x: op(x), ValueError)
    ),
    resized(
        INTERPOLATE,
        linear(centred),
        (2, 3),
        (4, 6),
        None,
        2.0,
        "bilinear",
        misuse=(lambda op, x: op(x, 2, None, "linear"), ValueError),
    ),
    resized("ops.interpolate", linear(aligned), (4,), (7,), 7, None, "linear", True),
    resized("ops.interpolate", linear(centred), (3, 3), (4, 5), None, (1.5, 1.7), "bilinear", False, True),
    resized("ops.interpolate", nearest(centred, 0.5), (3, 4), (5, 3), (5, 3), None, "nearest-exact"),
    resized("ops.interpolate", area, (4, 6), (2, 2), (2, 2), None, "area"),
    resized("ops.interpolate", renormalised_cubic, (3, 4), (6, 8), (6, 8), None, "bicubic"),
    resized(f"{F}.interpolate", cubic(centred, 0.75, "edge"), (3, 4), (5, 7), (5, 7), None, "bicubic"),
    resized("ops.ResizeNearestNeighbor", nearest(aligned, 0.5), (3, 4), (5, 6), attributes=((5, 6), True)),
    resized(
        "ops.ResizeNearestNeighborV2", nearest(centred, 0.5), (3, 4), (5, 3), (5, 3), attributes=(False, True)
    ),
    resized(
        "ops.ResizeBilinearV2",
        linear(from_start),
        (3, 4),
        (5, 3),
        (5, 3),
        misuse=(lambda op, x: op(x, (0, 3)), ValueError),
    ),
    resized("ops.ResizeBilinear", linear(aligned), (3, 4), (5, 3), attributes=((5, 3), True)),
    resized("ops.ResizeBicubic", cubic(aligned, 0.75, "edge"), (3, 4), (5, 7), (5, 7), attributes=(True,)),
    resized("ops.ResizeLinear1D", linear(centred), (4,), (7,), (7,), attributes=("half_pixel",)),
    resized("ops.UpsampleNearest3D", nearest(from_start, 0), (2, 2, 2), (2, 4, 3), None, (1.0, 2.0, 1.5)),
    resized("ops.UpsampleTrilinear3D", linear(aligned), (2, 2, 3), (3, 4, 2), (3, 4, 2), attributes=(True,)),
    Op(
        "ops.ResizeArea",
        channels_last(lambda x: along(x, area, 2, 4)),
        (real(1, 5, 3, 2),),
        lambda op, x: op(x, (2, 4)),
        traits="no_gradient",
    ),
    Op(
        f"ops.grid_sample {F}.grid_sample ops.GridSampler2D",
        sampled,
        (real(1, 2, 3, 4), uniform(-1.2, 1.2, 1, 2, 3, 2)),
        misuse=(lambda op, x, grid: op(x, grid[..., :1]), ValueError),
    ),
    Op(
        "ops.GridSampler3D",
        lambda x, grid: sampled(x, grid, "nearest", True),
        (real(1, 2, 2, 3, 4), uniform(-1.2, 1.2, 1, 2, 1, 3, 3)),
        attributes=("bilinear", "border", True),
    ),
    Op(
        "ops.affine_grid",
        lambda theta: affine(theta, np.array([-0.5, 0.5]), np.array([-2, 0, 2]) / 3),
        (real(2, 2, 3),),
        lambda op, theta: op(theta, (2, 1, 2, 3)),
        misuse=(lambda op, theta: op(theta, (3, 1, 2, 3)), ValueError),
    ),
    Op(
        "ops.AffineGrid",
        lambda theta: affine(theta, np.array([-1, 1]), np.array([-1, 0, 1])),
        (real(2, 2, 3),),
        lambda op, theta: op(theta, (2, 1, 2, 3)),
        attributes=(True,),
    ),
    Op(
        "ops.ScaleAndTranslate",
        lambda x, *_: channels_last(
            lambda x: np.pad(along(x, linear(centred), 6, 3), [(0, 0)] * 3 + [(1, 0)])
        )(x),
        (real(1, 3, 2, 2), np.array([2, 1.5], np.float32), np.array([0, 1], np.float32)),
        lambda op, x, scale, shift: op(x, (6, 4), scale, shift),
        attributes=("triangle",),
        traits="no_gradient",
    ),
    Op(
        "ops.crop_and_resize",
        cropped,
        (real(2, 5, 6, 2), *CROPS),
        lambda op, x, boxes, owners: op(x, boxes, owners, (3, 2), "bilinear", 7.0),
        traits="no_gradient",
        misuse=(lambda op, x, boxes, owners: op(x, boxes, owners + 1, (3, 2)), ValueError),
    ),
    Op(
        "ops.CropAndResize",
        cropped,
        (real(2, 5, 6, 2), *CROPS),
        lambda op, x, boxes, owners: op(x, boxes, owners, (3, 2)),
        attributes=("bilinear", 7.0),
        traits="no_gradient",
    ),
    Op(
        "ops.ROIAlign",
        roi_aligned,
        (real(2, 2, 5, 4), ROIS),
        lambda op, x, rois: op(x, rois.astype(x.dtype)),
        attributes=(2, 3, 0.5),
    ),
    Op(
        "ops.ExtractGlimpse",
        lambda x, _: np.stack([x[0, 1:3, 1:3], np.pad(x[1, 3:, :1], [(0, 1), (1, 0), (0, 0)])]),
        (real(2, 4, 4, 1), np.array([[0.1, 0.2], [1.1, -1.1]], np.float32)),
        lambda op, x, offsets: op(x, (2, 2), offsets),
        attributes=(True, True, False, "zero"),
    ),
    Op(
        "ops.RGBToHSV",
        each_pixel(colorsys.rgb_to_hsv),
        (uniform(0, 1, 1, 3, 4, 3),),
        misuse=(lambda op, x: op(x[..., :2]), ValueError),
    ),
    Op("ops.HSVToRGB", each_pixel(colorsys.hsv_to_rgb), (uniform(0, 1, 1, 3, 4, 3),)),
    Op(
        "ops.AdjustHue",
        each_pixel(lambda *pixel: adjusted(*pixel, 1)),
        (uniform(0, 1, 3, 4, 3), np.array(-0.3, np.float32)),
    ),
    Op(
        "ops.AdjustSaturation",
        each_pixel(lambda *pixel: adjusted(*pixel[:3], 0, pixel[3])),
        (uniform(0, 1, 3, 4, 3), np.array(1.4, np.float32)),
    ),
]
