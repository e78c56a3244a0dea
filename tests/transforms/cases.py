"""Calls of transforms whose results do not depend on chance. Run as a script, it saves real MindSpore's."""

import importlib
import io
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image

_random = np.random.default_rng(0)
RGB = np.array(Image.fromarray(_random.integers(20, 230, (9, 13, 3), np.uint8)).resize((46, 33), 3))
BOXES = np.array([[2, 3, 10, 12, 7], [30, 20, 16, 13, 1]], np.float32)


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return np.frombuffer(buffer.getvalue(), np.uint8)


_pil = Image.fromarray(RGB)
INPUTS = {
    "rgb": RGB,
    "pil": _pil,
    "grey": RGB[..., 0].copy(),
    "grey_pil": _pil.convert("L"),
    "lone": RGB[..., :1].copy(),
    "real": RGB.astype(np.float32) / 255,
    "planes": RGB.transpose(2, 0, 1).astype(np.float32) / 255,
    "video": np.stack([RGB, RGB[::-1]]),
    "boxes": (RGB, BOXES),
    "jpeg": encoded(_pil, "JPEG"),
    "grey_jpeg": encoded(_pil.convert("L"), "JPEG"),
    "cmyk_jpeg": encoded(_pil.convert("CMYK"), "JPEG"),
    "progressive": encoded(_pil, "JPEG", progressive=True),
    "png": encoded(_pil, "PNG"),
    "palette_png": encoded(_pil.convert("P"), "PNG", transparency=0),
    "alpha_png": encoded(Image.fromarray(np.dstack([RGB, RGB[..., 0]])), "PNG"),
    "deep_png": encoded(Image.fromarray(RGB[..., 0].astype(np.uint16) * 250), "PNG"),
    "bmp": encoded(_pil, "BMP"),
    "label": np.array(2, np.int32),
    "labels": np.array([3, 0, 3, 1]),
    "table": np.arange(12, dtype=np.float32).reshape(3, 4),
    "words": np.array(["a", "red", "fox", "ran"]),
    "sentence": np.array(
        "A [CLS] Caf\u00e9s  aren't 北京大学\t\u041c\u0438\u0440 [unused1] STRA\u00dfE \u2460!"
    ),
    "chinese": np.array("北京大学生来了 v2学了来 1.5"),
    "blank": np.array(""),
    "numerals": np.array(["12", " 7", "3.9", "-4e1"]),
    "wiki": np.array(["The <b>Fox</b>, it has 4 legs.", "#REDIRECT [[Fox]]"]),
    "pair": (np.arange(6), np.arange(5)),
    "wave": _random.uniform(-0.9, 0.9, (2, 200)).astype(np.float32),
    "mono": _random.uniform(-0.9, 0.9, 200),
    "levels": np.arange(0, 256, 15, dtype=np.int32),
    "spectrum": _random.uniform(0, 2, (2, 17, 11)).astype(np.float32) ** 4,
    "complex": _random.normal(size=(2, 17, 11, 2)).astype(np.float32),
}
FILES = {
    "vectors.txt": "3 2\nred 1 2\nfox 3 4\nsky 5 6\n",
    "grams.txt": "2gram-#BEGIN#r 1 2\n3gram-red 3 8\n2gram-x#END# 5 6\n",
    "words.dict": "北京 50 n\n大学 40 n\n大学生 30 n\n北京大学 9 n\n生 5 v\n",
    "words.hmm": "#start\n-0.3 -3.14e+100 -3.14e+100 -1.5\n"
    + "-3.14e+100 -0.5 -0.9 -3.14e+100\n-0.6 -3.14e+100 -3.14e+100 -0.8\n" * 2
    + "".join(
        ",".join(f"{c}:{-_random.uniform(1, 6):.2f}" for c in "北京大学生来了") + "\n" for _ in range(4)
    ),
}
_VOCAB = "text.Vocab.from_list(['cafe', '##s', 'are', '##n', 'r', '##ed', 'fox', '[CLS]', '!'], ['[UNK]'])"


_FRAMES = (
    "n_fft=32, win_length=32, hop_length=8, pad=0, window=audio.WindowType.HANN, power=2.0, "
    "normalized=False, center=True, pad_mode=audio.BorderType.REFLECT, onesided=True"
)
_MELS = (
    f"dict({_FRAMES}, n_mels=6, f_min=0.0, f_max=4000.0, norm=audio.NormType.NONE, "
    "mel_scale=audio.MelType.HTK)"
)
_FADES = "LINEAR EXPONENTIAL LOGARITHMIC QUARTER_SINE HALF_SINE"
_BIQUADS = "Allpass Lowpass Highpass Bandpass Bandreject Band Equalizer"

#: The source of a transform, the inputs to try it on, and by how much a value may differ.
CASES = [
    ("vision.Decode()", "jpeg grey_jpeg progressive png palette_png alpha_png deep_png bmp", 0),
    ("vision.Decode()", "cmyk_jpeg", 1),
    ("vision.Decode(True)", "jpeg grey_jpeg alpha_png deep_png", 0),
    ("vision.RandomCropDecodeResize(16, (1, 1), (46 / 33, 46 / 33))", "jpeg grey_jpeg png", 0),
    ("vision.RandomCropDecodeResize((16, 20), (2, 2), (1, 1), Inter.BICUBIC)", "png", 1),
    ("vision.RandomResizedCrop((16, 20), (1, 1), (46 / 33, 46 / 33))", "rgb pil", 0),
    ("vision.RandomResizedCrop(16, (2, 2), (2, 3))", "rgb pil", 0),
    ("vision.Resize(20)", "rgb pil grey lone real video", 1e-6),
    ("vision.Resize((50, 21), Inter.NEAREST)", "rgb pil", 0),
    ("vision.Resize((50, 21), Inter.BICUBIC)", "rgb pil", 1),
    ("vision.Resize((15, 21), Inter.AREA)", "rgb", 0),
    ("vision.Resize((15, 21), Inter.PILCUBIC)", "rgb", 0),
    ("vision.Resize(17, Inter.ANTIALIAS)", "pil", 0),
    ("vision.ResizedCrop(2, 3, 20, 30, 12)", "rgb pil", 0),
    ("vision.ResizedCrop(2, 3, 20, 30, (12, 9))", "rgb", 0),
    ("vision.CenterCrop((10, 15))", "rgb pil grey lone video", 0),
    ("vision.CenterCrop((36, 49))", "rgb pil", 0),
    ("vision.Crop((2, 5), (7, 9))", "rgb pil", 0),
    ("vision.FiveCrop((10, 15))", "pil", 0),
    ("vision.TenCrop(8, True)", "pil", 0),
    ("vision.RandomCrop((37, 48), (1, 2), fill_value=(1, 2, 3))", "rgb pil", 0),
    ("vision.Pad((1, 2), (10, 20, 30))", "rgb pil grey", 0),
    ("vision.Pad(3, 9)", "grey_pil lone real", 0),
    ("vision.Pad((1, 2, 3, 4), padding_mode=vision.Border.REFLECT)", "rgb pil", 0),
    ("vision.Pad(2, padding_mode=vision.Border.SYMMETRIC)", "rgb pil", 0),
    ("vision.Pad(2, padding_mode=vision.Border.EDGE)", "rgb pil", 0),
    ("vision.PadToSize((36, 51))", "rgb", 0),
    ("vision.PadToSize(50, (3, 1), 7)", "rgb", 0),
    ("vision.SlicePatches(2, 3, fill_value=5)", "rgb", 0),
    ("vision.SlicePatches(2, 3, vision.SliceMode.DROP)", "rgb", 0),
    ("vision.HorizontalFlip()", "rgb pil grey lone video", 0),
    ("vision.VerticalFlip()", "rgb grey video", 0),
    ("vision.RandomHorizontalFlip(1)", "rgb pil", 0),
    ("vision.RandomVerticalFlip(1)", "rgb pil", 0),
    ("vision.Normalize([100, 110, 120], [50, 60, 70])", "rgb pil video", 1e-6),
    ("vision.Normalize([100], [50])", "rgb grey lone", 1e-6),
    ("vision.Normalize([0.1, 0.2, 0.3], [0.5, 0.6, 0.7], False)", "planes", 1e-6),
    ("vision.NormalizePad([0.1, 0.2, 0.3], [0.5, 0.6, 0.7], 'float16', False)", "planes", 2e-3),
    ("vision.NormalizePad([0.1], [0.5], is_hwc=False)", "planes", 1e-4),
    ("vision.Rescale(0.01, -1)", "rgb pil grey", 1e-6),
    ("vision.HWC2CHW()", "rgb pil grey lone", 0),
    ("vision.ToTensor()", "rgb pil grey grey_pil real", 1e-6),
    ("vision.ToTensor(np.float64)", "rgb", 1e-6),
    ("vision.ToPIL()", "rgb grey pil", 0),
    ("vision.ToNumpy()", "pil", 0),
    ("vision.ToType(np.int16)", "rgb", 0),
    ("vision.LinearTransformation(np.eye(12)[::-1] * 2, np.arange(12.0) / 2)", "table", 1e-6),
    ("vision.AdjustBrightness(1.3)", "rgb pil real", 1e-6),
    ("vision.AdjustContrast(1.7)", "rgb pil", 0),
    ("vision.AdjustSaturation(0.3)", "rgb pil real", 1e-6),
    ("vision.AdjustHue(-0.2)", "rgb pil", 1),
    ("vision.AdjustHue(0.3)", "rgb pil", 1),
    ("vision.AdjustSharpness(2.3)", "rgb pil grey", 1),
    ("vision.AdjustGamma(0.6, 0.9)", "rgb pil grey", 1),
    ("vision.AdjustGamma(0.6)", "real", 1e-6),
    ("vision.RandomAdjustSharpness(0.2, 1)", "rgb pil", 0),
    ("vision.RandomSharpness((1.6, 1.6))", "rgb pil", 0),
    ("vision.RandomColor((1.6, 1.6))", "rgb pil", 0),
    ("vision.RandomColorAdjust(contrast=(0.4, 0.4))", "rgb pil", 2),
    ("vision.RandomColorAdjust(hue=(0.1, 0.1))", "rgb pil", 1),
    ("vision.RandomLighting(0)", "rgb pil", 0),
    ("vision.GaussianBlur(5)", "rgb pil real", 1e-6),
    ("vision.GaussianBlur((3, 7))", "rgb", 0),
    ("vision.GaussianBlur((3, 7), (0.5, 2))", "rgb", 0),
    ("vision.AutoContrast()", "rgb pil grey", 1),
    ("vision.AutoContrast(7, [100, 101])", "rgb pil", 1),
    ("vision.Equalize()", "rgb pil grey lone", 0),
    ("vision.Invert()", "rgb pil", 0),
    ("vision.Posterize(3)", "rgb pil", 0),
    ("vision.Solarize(120)", "rgb pil", 0),
    ("vision.Solarize((90, 150))", "rgb", 0),
    ("vision.RandomSolarize((120, 120))", "rgb pil", 0),
    ("vision.RandomPosterize(2)", "rgb", 0),
    ("vision.RandomInvert(1)", "rgb pil", 0),
    ("vision.RandomEqualize(1)", "rgb", 0),
    ("vision.RandomAutoContrast(prob=1)", "rgb", 1),
    ("vision.Grayscale(3)", "pil", 0),
    ("vision.RandomGrayscale(1)", "pil grey_pil", 0),
    ("vision.ConvertColor(vision.ConvertMode.COLOR_RGB2GRAY)", "rgb", 0),
    ("vision.ConvertColor(vision.ConvertMode.COLOR_RGB2BGRA)", "rgb", 0),
    ("vision.RgbToHsv()", "planes", 1e-5),
    ("vision.HsvToRgb(True)", "real", 1e-5),
    ("vision.Rotate(25)", "rgb pil grey", 0),
    ("vision.Rotate(90, expand=True)", "rgb", 0),
    ("vision.Rotate(-40, Inter.BILINEAR, True, fill_value=(9, 2, 9))", "rgb", 0),
    ("vision.RandomRotation((25, 25), Inter.BICUBIC, center=(5, 9), fill_value=(9, 2, 9))", "rgb pil", 1),
    ("vision.Affine(20, (0.1, -0.2), 1.2, (10, -5), Inter.BILINEAR, (1, 2, 3))", "rgb pil", 0),
    ("vision.Affine(0, (0, 0), 1, 15)", "rgb", 0),
    ("vision.RandomAffine((20, 20), None, (0.8, 0.8), (10, 10, 5, 5), Inter.BILINEAR)", "rgb pil", 0),
    ("vision.RandomAffine((20, 20), shear=(10, 10))", "rgb pil", 0),
    ("vision.RandomAffine(0, (0.1, 0.1, -0.2, -0.2), resample=Inter.BICUBIC)", "rgb", 0),
    (
        "vision.Perspective([[0, 0], [45, 0], [45, 32], [0, 32]], [[3, 2], [40, 5], [44, 30], [1, 25]])",
        "rgb",
        1,
    ),
    ("vision.Erase(2, 3, 20, 9, (1, 2, 3))", "rgb", 0),
    ("vision.Erase(2, 3, 4, 9, 0.5)", "real", 0),
    ("vision.RandomHorizontalFlipWithBBox(1)", "boxes", 0),
    ("vision.RandomVerticalFlipWithBBox(1)", "boxes", 0),
    ("vision.ResizeWithBBox((20, 30))", "boxes", 1e-5),
    ("vision.RandomCropWithBBox((37, 48), (1, 2))", "boxes", 0),
    ("vision.RandomResizedCropWithBBox(20, (2, 2), (1, 1))", "boxes", 1e-5),
    ("vision.BoundingBoxAugment(vision.Invert(), 1)", "boxes", 0),
    ("vision.RandomSelectSubpolicy([[(vision.Invert(), 1), (vision.Equalize(), 0)]])", "rgb", 0),
    ("c_vision.Decode(True)", "jpeg", 0),
    ("c_vision.Resize(20)", "rgb pil", 0),
    ("c_vision.Pad((1, 2))", "rgb", 0),
    ("c_vision.RandomCrop((37, 48), (1, 2))", "rgb", 0),
    ("c_vision.RgbToBgr()", "rgb", 0),
    ("py_vision.Decode()", "jpeg", 0),
    ("py_vision.Resize(20)", "pil", 0),
    ("py_vision.Pad((1, 2))", "pil", 0),
    ("py_vision.ToTensor()", "pil", 1e-6),
    ("py_vision.RgbToBgr()", "planes", 0),
    ("py_vision.Normalize([0.1, 0.2, 0.3], [0.5, 0.6, 0.7])", "planes", 1e-6),
    ("py_vision.NormalizePad([0.1, 0.2, 0.3], [0.5, 0.6, 0.7])", "planes", 1e-6),
    ("py_transforms.Compose([py_vision.Decode(), py_vision.ToTensor()])", "jpeg", 1e-6),
    ("py_transforms.OneHotOp(4, 0.1)", "label labels", 1e-6),
    ("py_transforms.OneHotOp(4)", "label", 1e-6),
    ("transforms.Compose([vision.Decode(True), vision.Resize(20), vision.ToTensor()])", "jpeg", 1e-6),
    ("transforms.Compose([vision.Decode(), vision.Resize(20), vision.HWC2CHW()])", "jpeg", 0),
    ("transforms.Compose([vision.ToPIL(), vision.Resize(20)])", "rgb", 0),
    ("transforms.Compose([vision.ToTensor(), vision.Normalize([0.5], [0.2], False)])", "rgb pil", 1e-6),
    ("transforms.Compose([lambda x: x + 1])", "labels", 0),
    ("transforms.RandomApply([vision.Invert()], 1)", "rgb pil", 0),
    ("transforms.RandomChoice([vision.Invert()])", "rgb pil", 0),
    ("transforms.RandomOrder([vision.Invert()])", "pil", 0),
    ("transforms.TypeCast(ms.int32)", "table label", 0),
    ("transforms.OneHot(4)", "label labels", 0),
    ("transforms.OneHot(4, 0.2)", "label", 1e-6),
    ("transforms.Fill(2.5)", "labels table", 0),
    ("transforms.Fill('longer')", "words", 0),
    ("transforms.Mask(transforms.Relational.GE, 3)", "labels table", 0),
    ("transforms.Mask(transforms.Relational.NE, 'fox', ms.int8)", "words", 0),
    ("transforms.PadEnd([2, 6], -1)", "table", 0),
    ("transforms.PadEnd([6])", "labels", 0),
    ("transforms.PadEnd([6], '<pad>')", "words", 0),
    ("transforms.Concatenate(0, np.array([7]), np.array([8, 9]))", "labels", 0),
    ("transforms.Slice(-1)", "labels words table", 0),
    ("transforms.Slice([2, 0])", "labels", 0),
    ("transforms.Slice(slice(0, 2), slice(1, 4, 2))", "table", 0),
    ("transforms.Slice(..., 1)", "table", 0),
    ("transforms.Duplicate()", "labels", 0),
    ("transforms.Unique()", "table", 0),
    (f"text.Lookup({_VOCAB}, '[UNK]')", "words sentence", 0),
    (f"text.WordpieceTokenizer({_VOCAB})", "words", 0),
    (f"text.WordpieceTokenizer({_VOCAB}, '##', 2, '')", "words", 0),
    (f"text.BertTokenizer({_VOCAB}, lower_case=True, preserve_unused_token=False)", "sentence blank", 0),
    (f"text.BertTokenizer({_VOCAB}, with_offsets=True)", "sentence", 0),
    ("text.BasicTokenizer(with_offsets=True)", "sentence", 0),
    ("text.BasicTokenizer(True, True, preserve_unused_token=False)", "sentence", 0),
    ("text.BasicTokenizer(False, True, text.NormalizeForm.NFKC)", "sentence", 0),
    ("text.WhitespaceTokenizer(True)", "sentence blank", 0),
    ("text.UnicodeCharTokenizer(True)", "sentence blank", 0),
    ("text.UnicodeScriptTokenizer(False, True)", "sentence", 0),
    ("text.UnicodeScriptTokenizer(True)", "sentence", 0),
    (r"text.RegexTokenizer(r'\s+|\p{Han}', r'\p{Han}', True)", "sentence", 0),
    ("text.PythonTokenizer(str.split)", "sentence", 0),
    ("text.JiebaTokenizer('words.hmm', 'words.dict', with_offsets=True)", "chinese", 0),
    ("text.JiebaTokenizer('words.hmm', 'words.dict', text.JiebaMode.MP)", "chinese", 0),
    ("text.JiebaTokenizer('words.hmm', 'words.dict', text.JiebaMode.HMM)", "chinese", 0),
    ("text.CaseFold()", "sentence words", 0),
    ("text.NormalizeUTF8(text.NormalizeForm.NFKD)", "sentence", 0),
    ("text.RegexReplace('([aeo])', '<$1>', False)", "sentence", 0),
    ("text.FilterWikipediaXML()", "wiki", 0),
    ("text.ToNumber(ms.int32)", "numerals", 0),
    ("text.ToNumber(ms.float32)", "numerals", 0),
    ("text.AddToken('<end>', False)", "words", 0),
    ("text.Truncate(2)", "words table", 0),
    ("text.TruncateSequencePair(7)", "pair", 0),
    ("text.TruncateSequencePair(10)", "pair", 0),
    ("text.SlidingWindow(3)", "words labels", 0),
    ("text.SlidingWindow(5)", "words", 0),
    ("text.Ngram([2, 9, 3], ('<', 2), ('>', 1), '-')", "words", 0),
    ("text.ToVectors(text.Vectors.from_file('vectors.txt'), [7, 8])", "words blank", 0),
    ("text.ToVectors(text.CharNGram.from_file('grams.txt'))", "words", 0),
    ("audio.Spectrogram(32)", "wave mono", 1e-3),
    (
        "audio.Spectrogram(32, 21, 5, 3, audio.WindowType.KAISER, 1.0, True, False, onesided=False)",
        "wave",
        1e-4,
    ),
    ("audio.Spectrogram(32, window=audio.WindowType.BLACKMAN, power=0.0)", "wave", 1e-4),
    ("audio.Spectrogram(32, window=audio.WindowType.BARTLETT, pad_mode=audio.BorderType.EDGE)", "wave", 1e-3),
    ("audio.Spectrogram(31, window=audio.WindowType.HAMMING)", "wave", 1e-3),
    ("audio.InverseSpectrogram(n_fft=32)", "complex", 1e-4),
    ("audio.InverseSpectrogram(60, 32, 24, 8, 2, normalized=True)", "complex", 1e-4),
    ("audio.SpectralCentroid(8000, 32)", "wave mono", 1e-2),
    ("audio.GriffinLim(32, 2, momentum=0.0, rand_init=False)", "spectrum", 1e-3),
    ("audio.GriffinLim(32, 4, rand_init=False)", "spectrum", 1e-3),
    ("audio.TimeStretch(16, 17, 1.3)", "complex", 1e-3),
    ("audio.PhaseVocoder(0.7, np.ones((17, 1), np.float32))", "complex", 1e-3),
    ("audio.PitchShift(100, 4, n_fft=32)", "wave", 1e-3),
    ("audio.Angle()", "complex", 1e-5),
    ("audio.ComplexNorm(2.0)", "complex", 1e-5),
    ("audio.Magphase()", "complex", 1e-5),
    ("audio.AmplitudeToDB(audio.ScaleType.MAGNITUDE, 2.0, top_db=30.0)", "spectrum", 1e-4),
    ("audio.DBToAmplitude(2.0, 0.5)", "wave", 1e-5),
    ("audio.ComputeDeltas(7, audio.BorderType.REFLECT)", "spectrum", 1e-5),
    ("audio.SlidingWindowCmn(5, 3)", "spectrum", 1e-4),
    ("audio.SlidingWindowCmn(6, 3, True, True)", "spectrum", 1e-3),
    ("audio.FrequencyMasking(False, 3, 2, 9.0)", "spectrum", 0),
    ("audio.TimeMasking(False, 3, 2)", "spectrum", 0),
    ("audio.MaskAlongAxis(1, 2, 5.0, 2)", "spectrum", 0),
    ("audio.MelScale(5, 8000, n_stft=17)", "spectrum", 1e-3),
    (
        "audio.MelScale(5, 8000, 50.0, 3000.0, 17, audio.NormType.SLANEY, audio.MelType.SLANEY)",
        "spectrum",
        1e-5,
    ),
    ("audio.MelSpectrogram(8000, 32, n_mels=5)", "wave", 1e-3),
    (f"audio.MFCC(8000, 4, melkwargs={_MELS})", "wave", 1e-3),
    (f"audio.MFCC(8000, 4, 2, audio.NormMode.NONE, True, {_MELS})", "wave", 1e-3),
    (f"audio.LFCC(8000, 6, 4, speckwargs=dict({_FRAMES}))", "wave", 1e-3),
    ("audio.Resample(48000, 16000)", "wave mono", 1e-4),
    ("audio.Resample(300, 700, audio.ResampleMethod.KAISER_WINDOW, 4, 0.9)", "wave", 1e-4),
    ("audio.Overdrive(9.0, 40.0)", "wave mono", 1e-5),
    ("audio.Phaser(1111, delay_ms=5.0, mod_speed=1.7)", "wave mono", 1e-5),
    ("audio.Phaser(1111, 0.7, 0.9, 4.0, 0.8, 1.7, False)", "wave", 1e-5),
    ("audio.Flanger(2000, speed=7.0)", "wave", 1e-5),
    (
        "audio.Flanger(900, 3, 7, 60, 40, 9, 33, audio.Modulation.TRIANGULAR, audio.Interpolation.QUADRATIC)",
        "wave",
        1e-5,
    ),
    ("audio.Dither(noise_shaping=True)", "mono", 1e-9),
    ("audio.DetectPitchFrequency(100, 0.1, 3, 5, 40)", "wave mono", 1e-5),
    ("audio.Vad(600, search_time=0.1)", "wave", 0),
    ("audio.Gain(3.0)", "wave", 1e-5),
    ("audio.Vol(3.0, audio.GainType.POWER)", "wave", 1e-5),
    ("audio.Vol(-3.0, audio.GainType.DB)", "wave", 1e-5),
    ("audio.Contrast(40.0)", "wave", 1e-5),
    ("audio.DCShift(0.5)", "wave", 1e-5),
    ("audio.DCShift(0.5, 0.05)", "wave", 1e-5),
    *((f"audio.Fade(30, 50, audio.FadeShape.{shape})", "wave", 1e-5) for shape in _FADES.split()),
    ("audio.MuLawEncoding()", "wave", 0),
    ("audio.MuLawDecoding()", "levels", 1e-5),
    ("audio.LFilter([1.0, 0.2], [0.9, 0.7], False)", "wave", 1e-5),
    ("audio.Filtfilt([1.0, 0.2], [0.9, 0.7])", "wave", 1e-5),
    ("audio.Biquad(0.4, 0.2, 0.1, 2.0, 0.3, 0.1)", "wave", 1e-5),
    *((f"audio.{kind}Biquad(8000, 900.0, 0.5)", "wave", 1e-4) for kind in _BIQUADS.split()),
    ("audio.BandBiquad(8000, 900.0, noise=True)", "wave", 1e-4),
    ("audio.BandpassBiquad(8000, 900.0, const_skirt_gain=True)", "wave", 1e-4),
    ("audio.BassBiquad(8000, 5.0)", "wave", 1e-4),
    ("audio.TrebleBiquad(8000, -5.0)", "wave", 1e-4),
    ("audio.DeemphBiquad(44100)", "wave", 1e-4),
    ("audio.DeemphBiquad(48000)", "wave", 1e-4),
    *((f"audio.RiaaBiquad({rate})", "wave", 1e-3) for rate in (44100, 48000, 88200, 96000)),
]
CALLS = [(source, name, tolerance) for source, names, tolerance in CASES for name in names.split()]
_MODULES = {
    "vision": "vision",
    "transforms": "transforms",
    "text": "text",
    "audio": "audio",
    "c_vision": "vision.c_transforms",
    "py_vision": "vision.py_transforms",
    "py_transforms": "transforms.py_transforms",
}


def built(package, source):
    for name, content in FILES.items():
        if name in source:
            Path(name).write_text(content, "utf-8")
    names = {short: importlib.import_module(f"{package}.dataset.{path}") for short, path in _MODULES.items()}
    return eval(source, {**names, "Inter": names["vision"].Inter, "ms": sys.modules[package], "np": np})


def columns(name):
    return INPUTS[name] if isinstance(INPUTS[name], tuple) else (INPUTS[name],)


def results(transform, name):
    """What kind of thing each output is, and its values."""
    outputs = transform(*(column.copy() for column in columns(name)))
    listed = outputs if isinstance(outputs, tuple | list) else [outputs]
    return [("pillow" if isinstance(x, Image.Image) else "array", np.asarray(x)) for x in listed]


if __name__ == "__main__":
    answers = {}
    for source, name, _ in CALLS:
        try:
            answers[source, name] = results(built("mindspore", source), name)
        except Exception as error:
            answers[source, name] = repr(error)
    Path(sys.argv[1]).write_bytes(pickle.dumps(answers))
