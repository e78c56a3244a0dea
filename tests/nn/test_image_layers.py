"""Convolution, pooling, resizing and similarity layers."""

import copy

import numpy as np
import pytest
from helpers import assert_close, assert_compiles_alike, normal
from operators.sliding import adjoint, cells, channels_last, convolved
from scipy.signal import correlate2d

import zoospore as ms
from zoospore import Tensor, mint, nn, ops

F = mint.nn.functional


def weights(layer):
    return [parameter.asnumpy() for parameter in layer.get_parameters()]


def assert_gives(layer, x, expected):
    assert_close(layer(x), Tensor(expected.astype(np.float32)))
    assert_compiles_alike(lambda x: layer(x), x)


def test_conv1d_keeps_a_weight_with_a_height():
    layer, x = nn.Conv1d(4, 2, 3, 2, group=2, has_bias=True), normal(2, 4, 6)
    w, b = weights(layer)
    assert (w.shape, layer.kernel_size, layer.stride, layer.padding) == (
        (2, 2, 1, 3),
        (1, 3),
        (1, 2),
        (0,) * 4,
    )
    assert_gives(layer, x, convolved(x.asnumpy(), w[:, :, 0], b, 2, stride=2, pads=(0, 1)))
    assert_close(nn.Conv1d(4, 2, 3, weight_init=normal(2, 4, 3)).weight[:, :, 0], normal(2, 4, 3))


def test_conv2d_with_the_channels_last():
    layer, x = nn.Conv2d(2, 3, (2, 3), 1, "pad", (1, 0, 0, 2), data_format="NHWC"), normal(1, 4, 5, 2)
    reference = channels_last(lambda x, w: convolved(x, w, pads=[(1, 0), (0, 2)]))
    assert_gives(layer, x, reference(x.asnumpy(), *weights(layer)))


def test_a_convolution_takes_permuted_weights(mode):
    x, weight = normal(2, 5, 18, 15).permute(0, 3, 1, 2), normal(5, 4, 3, 1).permute(0, 2, 3, 1)

    def convolve(x, weight):
        return ms.ops.conv2d(x, weight, groups=5)

    assert_close(mode(convolve)(x, weight), convolve(x.double(), weight.double()).float(), 1e-5)


def test_conv3d_pads_to_keep_the_size():
    layer, x = nn.Conv3d(2, 2, 2, dilation=(1, 2, 1)), normal(1, 2, 2, 3, 3)
    pads = [(0, 1), (1, 1), (0, 1)]
    assert_gives(layer, x, convolved(x.asnumpy(), *weights(layer), pads=pads, dilation=(1, 2, 1)))


@pytest.mark.parametrize(
    ("layer", "sizes", "pads"),
    [
        (lambda: nn.Conv1dTranspose(2, 1, 3, 2), (4,), (0, 1)),
        (lambda: nn.Conv2dTranspose(2, 1, (1, 3), 2, "valid"), (4, 5), 0),
        (lambda: nn.Conv2dTranspose(2, 1, 3, 2, "pad", (0, 2, 1, 0)), (3, 4), [(0, 2), (1, 0)]),
        (lambda: nn.Conv3dTranspose(2, 1, 3, 2, "pad", 1, output_padding=(0, 0, 1)), (3, 3, 4), 1),
        (lambda: mint.nn.ConvTranspose2d(2, 1, 3, 2, 1, 1, bias=False), (4, 4), 1),
    ],
)
def test_a_transposed_layer_is_the_adjoint_of_a_convolution(layer, sizes, pads):
    layer, y = layer(), normal(1, 2, *[2] * len(sizes))
    w = weights(layer)[0].reshape(2, 1, *layer.kernel_size[-len(sizes) :])
    assert_gives(
        layer, y, adjoint(lambda x: convolved(x, w, stride=2, pads=pads), (1, 1, *sizes), y.asnumpy())
    )


def test_the_output_padding_of_conv2d_transpose_is_zeros():
    settings, x = {"weight_init": "ones", "has_bias": True, "bias_init": "ones"}, normal(1, 1, 2, 2)
    plain = nn.Conv2dTranspose(1, 1, 3, 2, "pad", 1, **settings)(x).asnumpy()
    longer = nn.Conv2dTranspose(1, 1, 3, 2, "pad", 1, (1, 0), **settings)
    assert_gives(longer, x, np.pad(plain, [(0, 0), (0, 0), (0, 1), (0, 0)]))


def test_a_call_can_choose_the_size_of_a_transposed_convolution():
    layer, x = mint.nn.ConvTranspose2d(1, 1, 3, 2), normal(1, 1, 2, 2)
    assert_close(layer(x, (1, 1, 6, 5)), F.conv_transpose2d(x, layer.weight, layer.bias, 2, 0, (1, 0)))
    with pytest.raises(ValueError, match="does not give"):
        layer(x, (7, 5))


@pytest.mark.parametrize(
    ("fill", "mode"), [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
)
def test_padding_modes(fill, mode):
    layer, x = mint.nn.Conv2d(1, 2, (2, 3), padding="same", padding_mode=fill), normal(1, 1, 3, 4)
    padded = np.pad(x.asnumpy(), [(0, 0), (0, 0), (0, 1), (1, 1)], mode)
    assert_gives(layer, x, convolved(padded, *weights(layer)))


@pytest.mark.parametrize("padding", [(1, 2), "same"])
def test_a_subclass_of_a_mint_convolution_can_convolve_by_itself(padding):
    layer, x = mint.nn.Conv2d(1, 2, (2, 3), padding=padding, padding_mode="reflect"), normal(1, 1, 3, 4)
    padded = F.pad(x, layer._reversed_padding, "reflect")
    assert_close(layer.conv2d(padded, layer.weight, layer.bias, layer.stride, (0, 0), (1, 1), 1), layer(x))


def test_a_subclass_of_a_transposed_convolution_can_ask_for_its_output_padding():
    layer, x = mint.nn.ConvTranspose2d(1, 1, 3, 2, output_padding=(0, 1)), normal(1, 1, 2, 2)
    assert [tuple(layer._output_padding(x, size)) for size in (None, (6, 5))] == [(0, 1), (1, 0)]


def test_a_mint_convolution_follows_its_attributes():
    layer, x = mint.nn.Conv1d(1, 1, 2), normal(1, 1, 6)
    layer.stride = (2,)
    assert_gives(layer, x, convolved(x.asnumpy(), *weights(layer), stride=2))


@pytest.mark.parametrize(
    ("layer", "fan_in"),
    [
        (lambda: nn.Conv2d(8, 200, 3, group=2, has_bias=True), 36),
        (lambda: nn.Conv2dTranspose(2, 200, 2, has_bias=True), 800),
        (lambda: mint.nn.Conv3d(2, 200, 2), 16),
    ],
)
def test_initial_values_are_uniform_within_the_root_of_the_fan_in(layer, fan_in):
    for values in weights(layer()):
        assert 0.9 < np.abs(values).max() * fan_in**0.5 <= 1


def test_a_subclass_can_compute_its_own_weight():
    class Doubled(nn.Conv2d):
        def construct(self, x):
            return self.bias_add(self.conv2d(x, self.weight * 2), self.bias)

    layer, x = copy.deepcopy(Doubled(1, 2, 3, has_bias=True)), normal(1, 1, 3, 3)
    w, b = weights(layer)
    assert_gives(layer, x, convolved(x.asnumpy(), w * 2, b, pads=1))


def test_descriptions():
    assert repr(nn.Conv1d(2, 4, 3, 2, "pad", 1, weight_init="ones")) == (
        "Conv1d(input_channels=2, output_channels=4, kernel_size=(1, 3), stride=(1, 2), pad_mode=pad, "
        "padding=(0, 0, 1, 1), dilation=(1, 1), group=1, has_bias=False, weight_init=ones, bias_init=None, "
        "format=NCHW)"
    )
    assert repr(nn.MaxPool2d(3, 2, "same")) == "MaxPool2d(kernel_size=3, stride=2, pad_mode=SAME)"


def test_conv_bn_act():
    layer, x = (
        nn.Conv2dBnAct(1, 2, 1, has_bn=True, eps=0.44, activation="leakyrelu", alpha=0.5),
        normal(1, 1, 2, 2),
    )
    y = convolved(x.asnumpy(), layer.conv.weight.asnumpy()) / 1.2
    assert_gives(layer, x, np.maximum(y, y / 2))


@pytest.mark.parametrize(
    ("layer", "rank", "reference"),
    [
        (nn.MaxPool1d(3, 2, "same"), 1, lambda x: cells(x, 3, 2, (0, 1), fill=-np.inf).max(-1)),
        (nn.MaxPool2d(2, data_format="NHWC"), 2, channels_last(lambda x: cells(x, 2).max(-1))),
        (nn.MaxPool3d(2, 2, "pad", 1), 3, lambda x: cells(x, 2, 2, 1, fill=-np.inf).max(-1)),
        (nn.AvgPool1d(2, 1, "same"), 1, lambda x: np.nanmean(cells(x, 2, 1, (0, 1), fill=np.nan), -1)),
        (nn.AvgPool2d(3, 2, "pad", 1), 2, lambda x: cells(x, 3, 2, 1).mean(-1)),
        (nn.AvgPool3d(2, 2, "pad", divisor_override=3), 3, lambda x: cells(x, 2, 2).sum(-1) / 3),
        (mint.nn.MaxPool2d(2), 2, lambda x: cells(x, 2, 2).max(-1)),
        (mint.nn.AvgPool1d(2), 1, lambda x: cells(x, 2, 2).mean(-1)),
        (mint.nn.AvgPool2d(2, 1), 2, lambda x: cells(x, 2).mean(-1)),
        (mint.nn.AvgPool3d(2), 3, lambda x: cells(x, 2, 2).mean(-1)),
        (nn.LPPool1d(1, 2), 1, lambda x: cells(x, 2, 2).sum(-1)),
        (nn.LPPool2d(2, 2), 2, lambda x: np.linalg.norm(cells(x, 2, 2), axis=-1)),
        (nn.AdaptiveAvgPool1d(2), 1, lambda x: cells(x, 2, 2).mean(-1)),
        (nn.AdaptiveAvgPool2d((1, None)), 2, lambda x: x.mean(2, keepdims=True)),
        (nn.AdaptiveAvgPool3d(2), 3, lambda x: cells(x, 2, 2).mean(-1)),
        (nn.AdaptiveMaxPool1d(2), 1, lambda x: cells(x, 2, 2).max(-1)),
        (mint.nn.AdaptiveMaxPool1d(1), 1, lambda x: x.max(2, keepdims=True)),
        (nn.AdaptiveMaxPool2d(2), 2, lambda x: cells(x, 2, 2).max(-1)),
        (nn.AdaptiveMaxPool3d(2), 3, lambda x: cells(x, 2, 2).max(-1)),
        (nn.FractionalMaxPool2d(2, 3), 2, lambda x: cells(x, 2).max(-1)),
        (nn.FractionalMaxPool3d(2, output_ratio=0.5), 3, lambda x: cells(x, 2, 2).max(-1)),
        (nn.Upsample(scale_factor=2.0), 2, lambda x: x.repeat(2, 2).repeat(2, 3)),
        (mint.nn.UpsamplingNearest2d((2, 8)), 2, lambda x: x[:, :, ::2].repeat(2, 3)),
        (mint.nn.UpsamplingBilinear2d(2), 2, lambda x: x[..., ::3, ::3]),
        (nn.CentralCrop(0.4), 2, lambda x: x[..., 1:3, 1:3]),
        (
            nn.Unfold([1, 2, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1]),
            2,
            lambda x: np.hstack([x[:, :, :3], x[:, :, 1:]]),
        ),
        (nn.SequentialCell(mint.nn.Unfold(2, stride=2), mint.nn.Fold(4, 2, stride=2)), 2, lambda x: x),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, nn.Cell) else "",
)
def test_layers_without_weights(layer, rank, reference):
    x = normal(1, 2, *[4] * rank)
    assert_gives(layer, x, reference(x.asnumpy()))


@pytest.mark.parametrize(
    ("rank", "pool", "unpool"),
    [(1, nn.MaxPool1d, nn.MaxUnpool1d), (2, nn.MaxPool2d, nn.MaxUnpool2d), (3, nn.MaxPool3d, nn.MaxUnpool3d)],
)
def test_unpooling_puts_the_maxima_back(rank, pool, unpool):
    x = normal(1, 2, *[4] * rank)
    values, indices = pool(2, 2, "pad", return_indices=True)(x)
    expected = x.asnumpy() * np.isin(x.asnumpy(), values.asnumpy())
    assert_close(unpool(2)(values, indices), Tensor(expected))


def test_resize_bilinear_takes_its_size_with_the_call():
    x = normal(1, 1, 2, 3)
    assert_close(nn.ResizeBilinear()(x, scale_factor=2), ops.ResizeBilinearV2()(x, (4, 6)))
    assert_close(nn.ResizeBilinear()(x, (3, 5), align_corners=True), ops.ResizeBilinearV2(True)(x, (3, 5)))
    with pytest.raises(ValueError, match="either a size or"):
        nn.ResizeBilinear()(x)


def test_image_gradients():
    x = normal(1, 2, 3, 4).asnumpy()
    expected = np.diff(x, axis=2, append=x[:, :, -1:]), np.diff(x, axis=3, append=x[..., -1:])
    assert_close(nn.ImageGradients()(Tensor(x)), expected)


def test_psnr_of_bytes_does_not_wrap():
    dark, light = (Tensor(np.full((1, 1, 2, 2), value, np.uint8)) for value in (0, 51))
    assert_close(nn.PSNR(255)(dark, light), Tensor([20 * np.log10(5)], ms.float32))


def similarity(x, y):
    bell = np.exp(-np.array([1, 0, 1]) / 4.5)

    def blur(image):
        return correlate2d(image, np.outer(bell, bell) / bell.sum() ** 2, "valid")

    a, b = blur(x), blur(y)
    contrast = (2 * (blur(x * y) - a * b) + 9e-4) / (blur(x * x) - a * a + blur(y * y) - b * b + 9e-4)
    return (contrast * (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)).mean(), contrast.mean()


def test_structural_similarity():
    x = np.random.default_rng(0).random((1, 1, 8, 6))
    y = x**2
    pair = Tensor(x * 255, ms.float32), Tensor(y * 255, ms.float32)
    single, multiple = nn.SSIM(255, 3), nn.MSSSIM(255, (0.4, 0.6), 3)
    whole, contrast = similarity(x[0, 0], y[0, 0])
    halved = similarity(*(cells(image, 2, 2).mean(-1)[0, 0] for image in (x, y)))[0]
    assert_close([single(*pair), multiple(*pair)], [whole, contrast**0.4 * halved**0.6], 1e-4)
    assert_compiles_alike(lambda a, b: (single(a, b), multiple(a, b)), pair)
    assert single.trainable_params() == []


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: nn.Conv2d(3, 4, 1, group=2), ValueError),
        (lambda: nn.Conv2d(1, 1, 3, padding=1), ValueError),
        (lambda: nn.Conv2d(1, 1, 1.5), TypeError),
        (lambda: nn.Conv3d(1, 1, (3, 3)), ValueError),
        (lambda: nn.Conv2dTranspose(1, 1, 3, 2, output_padding=1), ValueError),
        (lambda: nn.MaxPool2d(2, pad_mode="full"), ValueError),
        (lambda: nn.AdaptiveAvgPool2d(0), ValueError),
        (lambda: nn.SSIM(0), ValueError),
        (lambda: nn.SSIM()(normal(1, 1, 4, 4), normal(1, 1, 4, 4)), ValueError),
        (lambda: mint.nn.Conv2d(1, 1, 3, 2, "same"), ValueError),
    ],
)
def test_wrong_settings(make, error):
    with pytest.raises(error, match=r"^For '\w+', "):
        make()
