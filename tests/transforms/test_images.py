"""The values that image transforms give, against closed forms."""

import colorsys

import numpy as np
import pytest
from PIL import Image
from transforms.cases import BOXES, INPUTS, RGB, built

from zoospore.dataset import transforms, vision

WIDE = RGB.astype(float)
GREY = (WIDE @ [0.299, 0.587, 0.114])[..., None]


@pytest.mark.parametrize(
    ("source", "expected", "tolerance"),
    [
        ("Normalize([1, 2, 3], [4, 5, 6])", (WIDE - [1, 2, 3]) / [4, 5, 6], 1e-5),
        ("NormalizePad([0], [2])", np.dstack([WIDE / 2, 0 * GREY]), 0),
        ("Rescale(0.5, 1)", WIDE / 2 + 1, 0),
        ("ToTensor()", WIDE.transpose(2, 0, 1) / 255, 1e-7),
        ("HWC2CHW()", RGB.transpose(2, 0, 1), 0),
        ("Resize((11, 46))", RGB[1::3], 0),
        ("Resize((11, 23), Inter.AREA)", WIDE.reshape(11, 3, 23, 2, 3).mean((1, 3)), 0.51),
        ("Resize(66, Inter.NEAREST)", RGB.repeat(2, 0).repeat(2, 1), 0),
        ("CenterCrop((30, 40))", RGB[1:31, 3:43], 0),
        ("CenterCrop((36, 46))", np.pad(RGB, [(2, 1), (0, 0), (0, 0)]), 0),
        ("Pad((1, 2), 7)", np.pad(RGB, [(2, 2), (1, 1), (0, 0)], constant_values=7), 0),
        ("HorizontalFlip()", RGB[:, ::-1], 0),
        ("VerticalFlip()", RGB[::-1], 0),
        ("Rotate(90, expand=True)", np.rot90(RGB), 0),
        ("Affine(180, (0, 0), 1, 0)", RGB[::-1, ::-1], 0),
        ("Affine(0, (0.5, 0), 1, 0)", np.pad(RGB[:, :23], [(0, 0), (23, 0), (0, 0)]), 0),
        ("AdjustBrightness(1.5)", np.minimum(WIDE * 1.5, 255), 0.5),
        ("AdjustContrast(0.5)", (WIDE + GREY.mean()) / 2, 1),
        ("AdjustSaturation(0.5)", (WIDE + GREY) / 2, 1),
        ("AdjustHue(1 / 3)", np.roll(RGB, 1, 2), 8),
        ("AdjustGamma(2, 0.5)", WIDE**2 / 510, 0.5),
        ("AutoContrast()", (WIDE - WIDE.min((0, 1))) * 255 / np.ptp(WIDE, (0, 1)), 1.01),
        ("Invert()", 255 - RGB, 0),
        ("Posterize(2)", RGB // 64 * 64, 0),
        ("Solarize(100)", np.where(RGB < 100, RGB, 255 - RGB), 0),
        ("ConvertColor(vision.ConvertMode.COLOR_RGB2GRAY)", GREY[..., 0], 0.51),
    ],
)
def test_values(source, expected, tolerance):
    result = built("zoospore", f"vision.{source}")(RGB)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result.astype(float), expected, 0, tolerance)


def test_the_corners_get_the_fill_colour_in_rgb_order():
    for image in (RGB, INPUTS["pil"]):
        for warp in (vision.RandomRotation, vision.RandomAffine):
            assert np.asarray(warp((45, 45), fill_value=(1, 2, 3))(image))[0, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int32, np.int64, np.float16])
@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 1), (4, 6, 7), (2, 4, 6, 3)])
def test_masks_of_any_dtype_and_shape_are_resized_and_flipped(dtype, shape):
    mask, axis = (np.arange(np.prod(shape)).reshape(shape) % 5).astype(dtype), max(len(shape) - 3, 0)
    resized = vision.Resize(8, vision.Inter.NEAREST)(mask)
    np.testing.assert_array_equal(resized, mask.repeat(2, axis).repeat(2, axis + 1), strict=True)
    np.testing.assert_array_equal(vision.HorizontalFlip()(mask), np.flip(mask, axis + 1), strict=True)


def test_pillow_images_stay_so_and_are_antialiased():
    resized = vision.Resize((11, 46))(INPUTS["pil"])
    assert resized == INPUTS["pil"].resize((46, 11), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(
        vision.Resize((11, 46), vision.Inter.PILCUBIC)(RGB), INPUTS["pil"].resize((46, 11))
    )


@pytest.mark.parametrize(
    "source", ["RandomCrop(40, 1, True)", "RandomResizedCrop(9)", "RandomHorizontalFlip()"]
)
def test_an_image_and_its_mask_get_the_same_draw(source):
    transform = built("zoospore", f"vision.{source}")
    for _ in range(5):
        image, mask = transform(RGB, RGB[..., 0])
        np.testing.assert_array_equal(image[..., 0], mask)


def test_random_crops_reach_every_place():
    places = np.arange(16).reshape(4, 4)
    assert {vision.RandomCrop(3)(places)[0, 0] for _ in range(60)} == {0, 1, 4, 5}


def test_random_erasing_keeps_to_its_area_and_value():
    erase = vision.RandomErasing(1, (0.25, 0.25), (1, 1), (1, 2, 3))
    assert erase(np.zeros((3, 8, 8))).sum((1, 2)).tolist() == [16, 32, 48]


def test_hsv():
    pixels = INPUTS["real"][:2]
    hsv = vision.RgbToHsv(is_hwc=True)(pixels)
    np.testing.assert_allclose(hsv, [[colorsys.rgb_to_hsv(*rgb) for rgb in row] for row in pixels.tolist()])
    np.testing.assert_allclose(vision.HsvToRgb(is_hwc=True)(hsv), pixels)


@pytest.mark.parametrize(
    "mix",
    [vision.MixUpBatch(), vision.CutMixBatch(vision.ImageBatchFormat.NHWC), vision.MixUp(4, 1.0, False)],
)
def test_labels_are_mixed_as_the_images_are(mix):
    labels = transforms.OneHot(4)(np.arange(4))
    images = np.tile(labels[:, None, None, :], (1, 6, 8, 1)).astype(np.float32)
    results = [mix(images, labels) for _ in range(3)]
    for mixed, targets in results:
        np.testing.assert_allclose(mixed.mean((1, 2)), targets, atol=1e-6)
    assert any((targets != labels).any() for _, targets in results)


@pytest.mark.parametrize(
    "source",
    [
        "RandomHorizontalFlipWithBBox(1)",
        "RandomVerticalFlipWithBBox(1)",
        "ResizeWithBBox((66, 138), Inter.NEAREST)",
        "RandomCropWithBBox(25, 3)",
        "RandomResizedCropWithBBox(30, interpolation=Inter.NEAREST)",
    ],
)
def test_boxes_follow_their_pixels(source):
    painted = np.zeros((33, 46), np.uint8)
    for x, y, width, height, label in BOXES.astype(int):
        painted[y : y + height, x : x + width] = label
    for _ in range(5):
        image, boxes = built("zoospore", f"vision.{source}")(painted, BOXES)
        assert set(image.flat) - {0} <= set(boxes[:, 4])
        for x, y, width, height, label in boxes[np.isin(boxes[:, 4], image)]:
            rows, columns = np.nonzero(image == label)
            found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            np.testing.assert_allclose(found, (x, y, x + width, y + height), atol=1)


@pytest.mark.parametrize("resample", [vision.Inter.BILINEAR, vision.Inter.BICUBIC])
def test_a_warp_takes_any_number_of_channels(resample):
    image = np.random.default_rng(0).integers(256, size=(8, 9, 5), dtype=np.uint8)
    rotate = vision.Rotate(30, resample)
    alone = np.stack([rotate(image[..., at].copy()) for at in range(5)], -1)
    np.testing.assert_allclose(rotate(image), alone, atol=1)
