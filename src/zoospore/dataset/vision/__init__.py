"""Transforms of images, which are NumPy arrays or Pillow images."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.dataset.vision._augmenting import (
    AutoAugment, RandAugment, RandomSelectSubpolicy, TrivialAugmentWide, UniformAugment,
)
from zoospore.dataset.vision._boxes import (
    BoundingBoxAugment, RandomCropWithBBox, RandomHorizontalFlipWithBBox, RandomResizeWithBBox,
    RandomResizedCropWithBBox, RandomVerticalFlipWithBBox, ResizeWithBBox,
)
from zoospore.dataset.vision._codecs import (
    Decode, RandomCropDecodeResize, encode_jpeg, encode_png, read_file, read_image, write_file, write_jpeg,
    write_png,
)
from zoospore.dataset.vision._color_spaces import ConvertColor, Grayscale, HsvToRgb, RandomGrayscale, RgbToHsv
from zoospore.dataset.vision._conversion import (
    HWC2CHW, LinearTransformation, Normalize, NormalizePad, Rescale, ToNumpy, ToPIL, ToTensor, ToType,
)
from zoospore.dataset.vision._cropping import (
    CenterCrop, Crop, FiveCrop, HorizontalFlip, Pad, PadToSize, RandomCrop, RandomHorizontalFlip,
    RandomVerticalFlip, SlicePatches, TenCrop, VerticalFlip,
)
from zoospore.dataset.vision._enhancing import (
    AdjustBrightness, AdjustContrast, AdjustHue, AdjustSaturation, AdjustSharpness, GaussianBlur,
    RandomAdjustSharpness, RandomColor, RandomColorAdjust, RandomLighting, RandomSharpness,
)
from zoospore.dataset.vision._erasing import CutOut, Erase, RandomErasing
from zoospore.dataset.vision._images import ImageTensorOperation, get_image_num_channels, get_image_size
from zoospore.dataset.vision._mixing import CutMixBatch, MixUp, MixUpBatch
from zoospore.dataset.vision._options import (
    AutoAugmentPolicy, Border, ConvertMode, ImageBatchFormat, ImageReadMode, Inter, SliceMode,
)
from zoospore.dataset.vision._resizing import RandomResize, RandomResizedCrop, Resize, ResizedCrop
from zoospore.dataset.vision._tones import (
    AdjustGamma, AutoContrast, Equalize, Invert, Posterize, RandomAutoContrast, RandomEqualize, RandomInvert,
    RandomPosterize, RandomSolarize, Solarize,
)
from zoospore.dataset.vision._video import DecodeVideo, VideoDecoder, read_video, read_video_timestamps
from zoospore.dataset.vision._warping import (
    Affine, Perspective, RandomAffine, RandomPerspective, RandomRotation, Rotate,
)

__all__ = [
    "AdjustBrightness", "AdjustContrast", "AdjustGamma", "AdjustHue", "AdjustSaturation", "AdjustSharpness",
    "Affine", "AutoAugment", "AutoAugmentPolicy", "AutoContrast", "Border", "BoundingBoxAugment",
    "CenterCrop", "ConvertColor", "ConvertMode", "Crop", "CutMixBatch", "CutOut", "Decode", "DecodeVideo",
    "Equalize", "Erase", "FiveCrop", "GaussianBlur", "Grayscale", "HWC2CHW", "HorizontalFlip", "HsvToRgb",
    "ImageBatchFormat", "ImageReadMode", "ImageTensorOperation", "Inter", "Invert", "LinearTransformation",
    "MixUp", "MixUpBatch", "Normalize", "NormalizePad", "Pad", "PadToSize", "Perspective", "Posterize",
    "RandAugment", "RandomAdjustSharpness", "RandomAffine", "RandomAutoContrast", "RandomColor",
    "RandomColorAdjust", "RandomCrop", "RandomCropDecodeResize", "RandomCropWithBBox", "RandomEqualize",
    "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomHorizontalFlipWithBBox",
    "RandomInvert", "RandomLighting", "RandomPerspective", "RandomPosterize", "RandomResize",
    "RandomResizeWithBBox", "RandomResizedCrop", "RandomResizedCropWithBBox", "RandomRotation",
    "RandomSelectSubpolicy", "RandomSharpness", "RandomSolarize", "RandomVerticalFlip",
    "RandomVerticalFlipWithBBox", "Rescale", "Resize", "ResizeWithBBox", "ResizedCrop", "RgbToHsv", "Rotate",
    "SliceMode", "SlicePatches", "Solarize", "TenCrop", "ToNumpy", "ToPIL", "ToTensor", "ToType",
    "TrivialAugmentWide", "UniformAugment", "VerticalFlip", "VideoDecoder", "encode_jpeg", "encode_png",
    "get_image_num_channels", "get_image_size", "read_file", "read_image", "read_video",
    "read_video_timestamps", "write_file", "write_jpeg", "write_png",
]
# fmt: on
