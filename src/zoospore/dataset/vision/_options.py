"""The enumerations that image transforms take."""

from enum import IntEnum, StrEnum


class Inter(IntEnum):
    """How a transform computes the pixels between those of an image.

    NEAREST copies the closest pixel. BILINEAR (or LINEAR) weighs 2 x 2 of them, and BICUBIC (or CUBIC) 4 x 4.
    AREA averages those that the new pixel covers. ANTIALIAS is Pillow's Lanczos filter, and PILCUBIC its
    bicubic one. The values of NEAREST, ANTIALIAS, BILINEAR and BICUBIC are also Pillow's.

    Examples:
        >>> from zoospore.dataset import vision
        >>> vision.Resize((1, 4), vision.Inter.NEAREST)(np.array([[0, 9]], np.uint8)).tolist()
        [[0, 0, 9, 9]]
    """

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(StrEnum):
    """What to pad with. The values are modes of `numpy.pad`."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ConvertMode(IntEnum):
    """A change of channels. The values are OpenCV's codes."""

    COLOR_BGR2BGRA = COLOR_RGB2RGBA = 0
    COLOR_BGRA2BGR = COLOR_RGBA2RGB = 1
    COLOR_BGR2RGBA = COLOR_RGB2BGRA = 2
    COLOR_RGBA2BGR = COLOR_BGRA2RGB = 3
    COLOR_BGR2RGB = COLOR_RGB2BGR = 4
    COLOR_BGRA2RGBA = COLOR_RGBA2BGRA = 5
    COLOR_BGR2GRAY = 6
    COLOR_RGB2GRAY = 7
    COLOR_GRAY2BGR = COLOR_GRAY2RGB = 8
    COLOR_GRAY2BGRA = COLOR_GRAY2RGBA = 9
    COLOR_BGRA2GRAY = 10
    COLOR_RGBA2GRAY = 11


class ImageBatchFormat(IntEnum):
    """Where a batch has its channels."""

    NHWC = 0
    NCHW = 1


class ImageReadMode(IntEnum):
    """The channels that `read_image` gives."""

    UNCHANGED = 0
    GRAYSCALE = 1
    COLOR = 2


class SliceMode(IntEnum):
    """What `SlicePatches` does with the pixels that are left over."""

    PAD = 0
    DROP = 1


class AutoAugmentPolicy(StrEnum):
    """The data set that a policy of `AutoAugment` was learned on."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"
