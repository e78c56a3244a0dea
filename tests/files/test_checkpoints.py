"""Checkpoints: MindSpore's own files, round trips, damage and crashes."""

import json
import os
import pickle
import random
import re
import signal
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, TinyNet, assert_close, floats, normal, run_python

import zoospore as ms
from zoospore import Parameter, Tensor, nn
from zoospore._formats import ckpt

EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
FORMATS = ["ckpt", "safetensors"]


def described(value):
    if isinstance(value, str):
        return {"dtype": "str", "value": value}
    array = (value.float() if value.dtype is ms.bfloat16 else value).asnumpy()
    array = np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array
    return {"dtype": str(value.dtype), "shape": list(value.shape), "value": array.tolist()}


@pytest.mark.parametrize("name", EXPECTED)
def test_mindspores_files_load_and_survive_a_round_trip(name):
    key = b"0123456789abcdef" if name == "encrypted.ckpt" else None
    loaded = ms.load_checkpoint(FIXTURES / name, dec_key=key)
    ms.save_checkpoint(loaded, "again", format=name.partition(".")[2])
    for each in (loaded, ms.load_checkpoint("again" + Path(name).suffix)):
        assert {key: described(value) for key, value in each.items()} == EXPECTED[name]


@pytest.mark.parametrize("format", FORMATS)
def test_views_empty_tensors_and_appended_values(format):
    x = normal(2, 3)
    values = {"a": x.T, "b": x, "empty": x[:0], "nothing": floats()}
    ms.save_checkpoint(values, "some", append_dict={"epoch": 3, "rate": 0.5}, format=format)
    loaded = ms.load_checkpoint(f"some.{format}", choice_func=lambda name: name != "b")
    assert_close(
        [loaded[key] for key in ("a", "empty", "nothing", "epoch", "rate")],
        [x.T, x[:0], floats(), Tensor(3), Tensor(0.5)],
    )
    assert "b" not in loaded and loaded["a"].name == "a"


def test_large_tensors_are_written_in_pieces(monkeypatch):
    monkeypatch.setattr(ckpt, "PIECE_BYTES", 64)
    ms.save_checkpoint({"big": normal(10, 10)}, "pieces.ckpt")
    assert Path("pieces.ckpt").read_bytes().count(b"big") == 7
    assert_close(ms.load_checkpoint("pieces.ckpt")["big"], normal(10, 10))


def test_the_crc_of_an_integer_scalar_is_mindspores():
    ms.save_checkpoint({"epoch": 1234}, "small", format="safetensors")
    assert str(zlib.crc32(b"epoch" + bytes(1234))).encode() in Path("small.safetensors").read_bytes()
    ms.save_checkpoint({"huge": 2**62, "negative": -1}, "huge", format="safetensors")
    assert [value.item() for value in ms.load_checkpoint("huge.safetensors").values()] == [2**62, -1]


def refused(content, format="ckpt", cause=""):
    path = Path(f"damaged.{format}")
    path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"damaged\.{format}' cannot be loaded: .*{cause}"):
        ms.load_checkpoint(path)


@pytest.mark.parametrize("format", FORMATS)
def test_every_truncation_is_refused(format):
    ms.save_checkpoint(nn.Dense(2, 2), "whole", format=format)
    whole = Path(f"whole.{format}").read_bytes()
    for length in range(len(whole)):
        refused(whole[:length], format)


@pytest.mark.parametrize("format", FORMATS)
def test_no_flipped_bit_loads_wrongly(format):
    ms.save_checkpoint(TinyNet(), "whole", format=format)
    whole, choose = Path(f"whole.{format}").read_bytes(), random.Random(0)
    expected = ms.load_checkpoint(f"whole.{format}")
    for at in range(len(whole)):
        Path(f"flipped.{format}").write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << choose.randrange(8)]) + whole[at + 1 :]
        )
        try:
            loaded = ms.load_checkpoint(f"flipped.{format}")
        except ValueError as error:
            assert f"flipped.{format}" in str(error)
        else:
            assert_close(loaded, expected, 0)


def entry(dimensions, label, payload):
    tensor = b"".join(b"\x08" + ckpt.varint(size) for size in dimensions)
    tensor += ckpt._opening(2, len(label)) + label + ckpt._opening(3, len(payload)) + payload
    body = b"\x0a\x01w" + ckpt._opening(2, len(tensor)) + tensor
    return ckpt._opening(1, len(body)) + body


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (entry([4], b"Float32", bytes(12)), "does not fit"),
        (entry([2**40, 2**40], b"Float32", bytes(4)), "does not fit"),
        (entry([0, 2**63], b"Float32", b""), "does not fit"),
        (entry([1] * 40, b"Int8", b"1"), "dimensions"),
        (entry([1], b"Object", bytes(8)), "unknown dtype"),
        (b"\x0a" + ckpt.varint(2**50), "truncated"),
        (pickle.dumps(Payload()), "another format"),
        ((FIXTURES / "encrypted.ckpt").read_bytes(), "encrypted"),
        ((FIXTURES / "crc.ckpt").read_bytes().replace(b"\x80\x3f", b"\x81\x3f"), "CRC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_files(content, cause):
    refused(content, cause=cause)
    assert not Path("ran").exists()


def test_a_missing_file_or_folder():
    with pytest.raises(ValueError, match="no such file"):
        ms.load_checkpoint("absent.ckpt")
    with pytest.raises(FileNotFoundError, match="absent"):
        ms.save_checkpoint({"x": 1}, "absent/x.ckpt")


@pytest.mark.parametrize("format", FORMATS)
def test_a_killed_save_leaves_the_previous_file(format):
    ms.save_checkpoint({"x": 1}, "kept", format=format)
    killed = run_python(
        "-c",
        "import os, signal, zoospore as ms; os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL);"
        f"ms.save_checkpoint(dict(x=2), 'kept', format='{format}')",
    )
    assert killed.returncode == -signal.SIGKILL
    assert ms.load_checkpoint(f"kept.{format}")["x"].item() == 1


def test_a_failed_save_leaves_nothing_behind():
    with pytest.raises(TypeError, match="'note'"):
        ms.save_checkpoint({"note": "text"}, "none", format="safetensors")
    with pytest.raises(ValueError, match="all but one would be lost"):
        ms.save_checkpoint([Parameter(1.0, "w"), Parameter(2.0, "w")], "none")
    assert os.listdir() == []


def test_a_prefix_matches_but_never_an_optimizers():
    net, weight, moment = nn.Dense(1, 1, has_bias=False), Parameter([[2.0]]), Parameter([[9.0]])
    file = {"moment1.net.weight": moment, "xweight": moment, "net.weight": Parameter(weight.half())}
    assert ms.load_param_into_net(net, file) == ([], list(file))
    assert_close(net.weight, weight)
    with pytest.warns(ms.ZoosporeWarning, match="not loaded"):
        assert ms.load_param_into_net(net, file, strict_load=True)[0] == ["weight"]


@pytest.mark.parametrize(("bias", "cause"), [(floats(1, 2), "shape (1,)"), (Tensor([1]), "Int64")])
def test_a_mismatch_loads_nothing(bias, cause):
    net = nn.Dense(1, 1, "zeros")
    with pytest.raises(RuntimeError, match=re.escape(cause)):
        ms.load_param_into_net(net, {"weight": Parameter([[2.0]]), "bias": Parameter(bias)})
    assert net.weight.item() == 0


def test_a_name_without_the_suffix_loads_what_it_saved():
    ms.save_checkpoint({"w": ms.Tensor([1.0])}, "weights")
    assert ms.load_checkpoint("weights")["w"].tolist() == [1]
