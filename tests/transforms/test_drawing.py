import numpy as np
import pytest

from zoospore.dataset import vision
from zoospore.dataset.utils import imshow_det_bbox

IMAGE = np.full((3, 60, 60), [[[10]], [[20]], [[30]]], np.uint8)
BOXES, LABELS = np.array([[5, 5, 20, 40, 0.9], [40, 5, 10, 10, 0.2]]), np.array([[0], [7]])


def test_boxes_that_score_are_drawn_with_their_captions_and_masks():
    masks = np.zeros((2, 60, 60))
    masks[0, 10, 10] = masks[1, 10, 45] = 1
    drawn = imshow_det_bbox(IMAGE, BOXES, LABELS, masks, ["cat"], 0.5, show=False, out_file="drawn.png")
    assert drawn[[0, 5, 10, 5, 10], [0, 15, 10, 45, 45]].tolist() == [
        [30, 20, 10],
        [0, 255, 0],
        [79, 10, 69],
        [30, 20, 10],
        [30, 20, 10],
    ]
    assert (drawn[25:47] == (203, 192, 255)).all(-1).any()
    np.testing.assert_array_equal(vision.read_image("drawn.png"), drawn[..., ::-1])


def test_what_does_not_fit_is_named():
    with pytest.raises(ValueError, match=r"'labels' must be of shape \(2, 1\)"):
        imshow_det_bbox(IMAGE, BOXES, LABELS[:1], show=False)
    with pytest.raises(ValueError, match="suffix"):
        imshow_det_bbox(IMAGE, None, None, show=False, out_file="drawn")


@pytest.mark.slow
def test_the_figure_shows_rgb():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    imshow_det_bbox(IMAGE, BOXES, LABELS, win_name="boxes")
    assert pyplot.figure("boxes").axes[0].images[0].get_array()[0, 0].tolist() == [10, 20, 30]
    pyplot.close("boxes")
