"""Drawing the boxes and masks of a detection dataset."""

from collections.abc import Mapping, Sequence

import numpy as np

from zoospore._core import checks
from zoospore.dataset import _checks
from zoospore.dataset.transforms._base import Array
from zoospore.dataset.vision._codecs import Filename, file_path, write_file
from zoospore.dataset.vision._images import opencv

_NAME = "imshow_det_bbox"
Color = tuple[int, int, int]
ClassNames = Sequence[str] | Mapping[int, str] | None


class DrawingError(ValueError, AssertionError):
    """MindSpore asserts the shapes of what it draws."""


def _require(holds: bool, argument: str, wanted: str, value: object) -> None:
    if not holds:
        found = f"shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)
        raise DrawingError(f"For '{_NAME}', '{argument}' must be {wanted}, but got {found}.")


def _shape(value: object) -> tuple[int, ...]:
    return value.shape if isinstance(value, np.ndarray) else ()


def _canvas(image: Array) -> Array:
    shape = _shape(image)
    _require(len(shape) == 3 and 3 in shape[::2], "image", "of shape (H, W, 3) or (3, H, W)", image)
    return np.array((image if shape[2] == 3 else image.transpose(1, 2, 0))[..., ::-1], order="C")


def _caption(label: int, names: ClassNames, score: Array) -> str:
    known = names if isinstance(names, Mapping) else dict(enumerate(names or ()))
    return "|".join([str(known.get(label, f"class {label}")), *(f"{value:.2f}" for value in score)])


def _show(canvas: Array, title: str, milliseconds: int) -> None:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(f"'{_NAME}' needs Matplotlib to show an image: pip install matplotlib") from None
    figure = pyplot.figure(title, clear=True)
    figure.add_axes((0, 0, 1, 1)).imshow(canvas[..., ::-1])
    # Without a display, no key would ever end the wait.
    if figure.canvas.required_interactive_framework:
        figure.waitforbuttonpress(milliseconds / 1000 or -1)


def _save(canvas: Array, name: Filename) -> None:
    path = file_path(_NAME, name)
    _require(opencv().haveImageWriter(path.name), "out_file", "a name with a suffix such as .png", name)
    write_file(path, opencv().imencode(path.suffix, canvas)[1].ravel())


def imshow_det_bbox(
    image: Array,
    bboxes: Array | None,
    labels: Array | None,
    segm: Array | None = None,
    class_names: ClassNames = None,
    score_threshold: float = 0,
    bbox_color: Color = (0, 255, 0),
    text_color: Color = (203, 192, 255),
    mask_color: Color = (128, 0, 128),
    thickness: int = 2,
    font_size: float = 0.8,
    show: bool = True,
    win_name: str = "win",
    wait_time: int = 2000,
    out_file: Filename | None = None,
) -> Array:
    """A copy of an RGB image with its boxes, their labels and their masks. It and the colours are in BGR.

    A box is x, y, width, height and perhaps a score; one that scores below `score_threshold` is left out.
    `show` opens a window until a key is pressed, or for `wait_time` milliseconds if that is not 0.
    """
    canvas, cv = _canvas(image), opencv()
    boxes, classes = (np.zeros((0, 5)), np.zeros((0, 1))) if bboxes is None else (bboxes, labels)
    _require(_shape(boxes)[1:] in ((4,), (5,)), "bboxes", "of shape (N, 4) or (N, 5)", boxes)
    _require(_shape(classes) == (len(boxes), 1), "labels", f"of shape ({len(boxes)}, 1)", labels)
    _require(score_threshold <= 0 or boxes.shape[1] == 5, "bboxes", "given scores for a threshold", boxes)
    if segm is not None:
        fits = _shape(segm)[1:] == canvas.shape[:2] and len(segm) >= len(boxes)
        _require(fits, "segm", f"a mask of size {canvas.shape[:2]} for each box", segm)
    _require(
        isinstance(class_names, list | tuple | dict | None), "class_names", "a list or a dict", class_names
    )
    for argument, color in ("bbox_color", bbox_color), ("text_color", text_color), ("mask_color", mask_color):
        _require(np.shape(color) == (3,), argument, "(blue, green, red)", color)
    thickness, wait_time = (
        _checks.count(_NAME, "thickness", thickness, 0),
        _checks.count(_NAME, "wait_time", wait_time, 0),
    )
    font_size = checks.number_in(_NAME, "font_size", font_size, 0)

    def tint(mask: Array) -> None:
        canvas[mask != 0] = (canvas[mask != 0] + np.array(mask_color)) / 2

    for at, (box, label) in enumerate(zip(boxes, np.asarray(classes, int).ravel().tolist(), strict=True)):
        if not (box[4:] < score_threshold).any():
            (left, top), (right, bottom) = map(int, box[:2]), map(int, box[:2] + box[2:4])
            cv.rectangle(canvas, (left, top), (right, bottom), bbox_color, thickness)
            caption = _caption(label, class_names, box[4:])
            cv.putText(
                canvas, caption, (left, bottom), cv.FONT_HERSHEY_SIMPLEX, font_size, text_color, thickness
            )
            if segm is not None:
                tint(segm[at])
    for mask in segm if bboxes is None and segm is not None else ():
        tint(mask)
    if out_file is not None:
        _save(canvas, out_file)
    if _checks.flag(_NAME, "show", show):
        _show(canvas, win_name, wait_time)
    return canvas
