"""The layers that pad, rearrange or create."""

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, mint, nn, ops

X = normal(2, 4, 2, 4)
VALUES = X.asnumpy()
AMOUNTS = (2, 1, 0, 1, 3, 0)
OPTIONS = {
    "Constant": {"constant_values": 7},
    "Zero": {},
    "Reflection": {"mode": "reflect"},
    "Replication": {"mode": "edge"},
}
REARRANGED = [
    (nn.Pad([(0, 0), (0, 0), (1, 0), (0, 2)]), np.pad(VALUES, [(0, 0), (0, 0), (1, 0), (0, 2)])),
    (nn.Pad([(1, 2)] * 4, "SYMMETRIC"), np.pad(VALUES, (1, 2), "symmetric")),
    (nn.ZeroPad2d(1), np.pad(VALUES, [(0, 0), (0, 0), (1, 1), (1, 1)])),
    (nn.Unflatten(1, (2, 2)), VALUES.reshape(2, 2, 2, 2, 4)),
    (nn.ChannelShuffle(2), VALUES[:, [0, 2, 1, 3]]),
    (nn.PixelShuffle(2), VALUES.reshape(2, 2, 2, 2, 4).transpose(0, 3, 1, 4, 2).reshape(2, 1, 4, 8)),
    (nn.SequentialCell(nn.PixelUnshuffle(2), mint.nn.PixelShuffle(2)), VALUES),
    (nn.Roll(1, -1), np.roll(VALUES, 1, -1)),
    (nn.Tril(), np.tril(VALUES)),
    (nn.Triu(), np.triu(VALUES)),
    (nn.MatrixDiag(), VALUES[..., None] * np.eye(4)),
    (nn.MatrixDiagPart(), VALUES.diagonal(0, 2, 3)),
]


@pytest.mark.parametrize("kind", OPTIONS)
def test_padding_of_the_last_axes(context_mode, kind):
    for axes in (1, 2, 3):
        amounts = AMOUNTS[: 2 * axes]
        layer = getattr(mint.nn, f"{kind}Pad{axes}d")(amounts, *[7] * (kind == "Constant"))
        pairs = [(0, 0)] * (4 - axes) + np.reshape(amounts, (-1, 2))[::-1].tolist()
        assert_close(layer(X), floats(*np.pad(VALUES, pairs, **OPTIONS[kind])))


@pytest.mark.parametrize(("layer", "expected"), REARRANGED, ids=lambda case: type(case).__name__)
def test_rearranging_layers(mode, layer, expected):
    assert_close(mode(lambda x: layer(x))(X), floats(*expected))


def test_creating_layers(context_mode):
    assert_close(nn.OneHot(0, 2, 3, -1, ms.int32)(Tensor([1, 5])), Tensor([[-1, -1], [3, -1]], ms.int32))
    assert_close(nn.Range(3)(), Tensor([0, 1, 2], ms.int32))
    assert_close(nn.Range(1, 2, 0.5)(), floats(1, 1.5))
    assert_close(nn.MatrixSetDiag()(floats([1, 2], [3, 4]), floats(8, 9)), floats([8, 2], [3, 9]))


@pytest.mark.parametrize(
    "make", [lambda: nn.ZeroPad2d((1, 2, 3)), lambda: nn.Pad([(1, 1)], "EDGE"), lambda: nn.PixelShuffle(0)]
)
def test_bad_settings(make):
    with pytest.raises(ValueError, match=r"^For '"):
        make()


def test_pad_takes_a_pair_for_each_axis_too():
    x, pairs = normal(2, 3), ((1, 0), (0, 2))
    assert_close(ops.pad(x, pairs), np.pad(x.asnumpy(), pairs))
