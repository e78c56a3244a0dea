"""Edge cases of convolution, pooling, resizing and detection."""

from itertools import product

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, floats, normal
from operators.sliding import cells

import zoospore as ms
from zoospore import Tensor, ops


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pooling_with_every_small_padding(ceil_mode):
    for size, kernel, stride, before, after in product((3, 4), (2, 3), (1, 2, 3), range(2), range(2)):
        x = normal(1, 1, 1, size)
        line = np.pad(x.asnumpy()[0, 0, 0], (before, after), constant_values=np.nan)
        last = min(len(line) - kernel + stride - 1, size + before - 1) if ceil_mode else len(line) - kernel
        runs = [line[start : start + kernel] for start in range(0, last + 1, stride)]
        settings = (1, kernel), (1, stride), (0, 0, before, after)
        values, indices = ops.max_pool2d(x, *settings, 1, True, ceil_mode)
        found = [
            values,
            x[0, 0, 0][indices],
            *(ops.avg_pool2d(x, *settings, ceil_mode, c) for c in (False, True)),
        ]
        expected = [(np.nanmax(r), np.nanmax(r), np.nanmean(r), np.nansum(r) / len(r)) for r in runs]
        assert_close([each[0, 0, 0] for each in found], np.transpose(expected))


def test_maxima_propagate_nan():
    x = floats(1, np.nan, 2, 3).reshape(1, 1, 1, 4)
    assert_close(ops.max_pool2d(x, (1, 2)).flatten(), floats(np.nan, 3))


def test_integers_keep_their_dtype_where_cells_are_copied():
    x = np.arange(-12, 0, dtype=np.int32).reshape(1, 1, 3, 4)
    assert_close(ops.MaxPool(2, 1, "same")(Tensor(x)), Tensor(cells(x, 2, 1, (0, 1), fill=-99).max(-1)))
    assert_close(ops.interpolate(Tensor(x), scale_factor=2), Tensor(x.repeat(2, 2).repeat(2, 3)))
    assert_close(ops.ResizeNearestNeighbor((3, 2))(Tensor(x)), Tensor(x[..., ::2]))
    assert_close(ops.unfold(Tensor(x), 2), Tensor(cells(x, 2).reshape(1, 6, 4).swapaxes(1, 2)))


def test_empty_batches():
    x, boxes = normal(0, 2, 4, 4), normal(0, 5)
    assert ops.conv2d(x, normal(3, 2, 3, 3), pad_mode="same").shape == (0, 3, 4, 4)
    assert ops.max_pool2d(x, 2).shape == ops.ResizeBilinearV2()(x, (2, 2)).shape == (0, 2, 2, 2)
    assert ops.ROIAlign(2, 2, 1.0)(normal(1, 2, 4, 4), boxes).shape == (0, 2, 2, 2)
    assert [each.shape for each in ops.NMSWithMask()(boxes)] == [(0, 5), (0,), (0,)]
    assert ops.iou(boxes[:, :4], normal(3, 4)).shape == (3, 0)


def test_half_precision_does_not_overflow():
    boxes = Tensor([[0, 0, 999, 999], [0, 0, 499, 999]], ms.float16)
    assert_close(ops.iou(boxes, boxes[:1]), Tensor([[1, 0.5]], ms.float16))
    large = Tensor(np.full((1, 1, 4), 300), ms.float16)
    assert_close(ops.lp_pool1d(large, 2, 4), Tensor([[[600]]], ms.float16))


def test_the_norm_of_a_window_of_zeros_has_a_finite_gradient():
    slopes = ms.grad(lambda x: ops.lp_pool1d(x, 2, 2))(floats(0, 0, 3, 4).reshape(1, 1, 4))
    assert_close(slopes.flatten(), floats(0, 0, 0.6, 0.8))


def test_a_scale_factor_places_the_cells_unless_it_is_recomputed():
    x, centres = floats(0, 1, 2, 3, 4).reshape(1, 1, 5), np.arange(8) + 0.5
    for recompute, factor in ((None, 1.7), (True, 1.6)):
        y = ops.interpolate(x, None, 1.7, "linear", None, recompute)
        assert_close(y[0, 0], (centres / factor - 0.5).clip(0, 4))


def test_a_crop_of_the_whole_image_stays_inside_it():
    x, box = normal(1, 8, 14, 1), floats([0, 0, 1, 1])
    for size in (7, 11, 23):
        crop = ops.crop_and_resize(x, box, Tensor([0]), (size, size), extrapolation_value=np.nan)
        assert_close(crop[:, :: size - 1, :: size - 1], x[:, ::7, ::13])


def test_cropping_passes_the_gradient_to_the_cells_that_it_reads():
    slopes = ms.grad(lambda x: ops.crop_and_resize(x, floats([0, 0.25, 0, 0.25]), Tensor([0]), (1, 1)))
    assert_close(slopes(normal(1, 2, 2, 1)).flatten(), floats(0.75, 0.25, 0, 0))


def test_roi_align_can_take_one_sample_for_each_cell():
    x, rois = normal(1, 2, 8, 8), floats([0, 1, 1, 6, 6], [0, 2, 3, 3, 4])
    each = [ops.ROIAlign(2, 2, 1.0, count)(x, rois[at : at + 1]) for at, count in enumerate((3, 1))]
    assert_close(ops.ROIAlign(2, 2, 1.0, 0)(x, rois), ops.cat(each))


def test_overlaps_have_no_gradient():
    slopes = ms.grad(lambda box: ops.iou(box, floats([1, 1, 4, 4])))(floats([0, 0, 2, 2]))
    assert_close(slopes, floats([0, 0, 0, 0]))


def test_compiled_suppression_follows_the_values():
    near, far = (floats([0, 0, 2, 2, 0.5], [shift, 0, 2 + shift, 2, 0.9]) for shift in (0.1, 5))
    assert_compiles_alike(lambda rows: ops.NMSWithMask()(rows), near, far)
    assert [ops.NMSWithMask()(rows)[2].asnumpy().tolist() for rows in (near, far)] == [
        [True, False],
        [True] * 2,
    ]


def test_rotated_overlaps_against_counted_points():
    boxes = np.random.default_rng(0).uniform((-1, -1, 1, 1, -180), (1, 1, 3, 3, 180), (2, 1, 4, 5))
    points = np.add.outer(*[np.linspace(-3.5, 3.5, 280) * unit for unit in (1, 1j)]).reshape(-1, 1, 1, 1)
    local = (points - boxes[..., 0] - 1j * boxes[..., 1]) * np.exp(-1j * np.radians(boxes[..., 4]))
    inside = (abs(local.real) < boxes[..., 2] / 2) & (abs(local.imag) < boxes[..., 3] / 2)
    found = ops.rotated_iou(Tensor(boxes[0]), Tensor(boxes[1]), mode=1, is_cross=False)
    assert_close(found, inside.all(1).sum(0) / inside[:, 0].sum(0), 1e-2)


def test_grey_and_black_have_no_hue():
    pixels = floats([0.5, 0.5, 0.5], [0, 0, 0])
    assert_close(ops.RGBToHSV()(pixels), floats([0, 0, 0.5], [0, 0, 0]))
    assert np.isfinite(ms.grad(ops.RGBToHSV())(pixels).asnumpy()).all()


def test_seeded_fractional_pooling_repeats_its_cuts():
    pool, x = ops.FractionalMaxPool([1.0, 1.5, 1.5, 1.0], deterministic=True, seed=3), normal(1, 30, 30, 1)
    assert_close(pool(x), pool(x))
    assert_compiles_alike(lambda x: pool(x), x, x)
