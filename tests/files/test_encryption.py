"""Encrypted files come back whole with their key, and say what is wrong without it."""

import io
import os
import random
from pathlib import Path

import numpy as np
import pytest
import training
from helpers import FIXTURES, assert_close, normal

import zoospore as ms
from zoospore import dataset, mindrecord, nn
from zoospore._formats import encryption, scratch
from zoospore._formats.mindrecord import encryption as record_encryption
from zoospore.train._files import Opened

KEY, OTHER = b"0123456789abcdef", b"fedcba9876543210"
MODES = ("AES-GCM", "AES-CBC", "SM4-CBC")
SECRET = "the secret of row"


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.setattr(record_encryption, "_settings", record_encryption._Settings())


def all_bytes():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(("mode", "key"), [*((mode, KEY) for mode in MODES), ("AES-GCM", KEY + OTHER)])
def test_a_checkpoint_of_many_blocks(mode, key, monkeypatch):
    monkeypatch.setattr(encryption, "BLOCK_BYTES", 96)
    values = {"weight": normal(7, 9), "note": SECRET}
    ms.save_checkpoint(values, "net", enc_key=key, enc_mode=mode, async_save=mode == "AES-CBC")
    assert_close(ms.load_checkpoint("net.ckpt", dec_key=key, dec_mode=mode), values)
    assert_close(ms.load_checkpoint_async("net.ckpt", dec_key=key, dec_mode=mode).result(), values)
    assert_close(ms.load_segmented_checkpoints(".", dec_key=key, dec_mode=mode), values)
    assert b"weight" not in all_bytes() and os.listdir() == ["net.ckpt"]


@pytest.mark.parametrize("mode", MODES)
def test_what_is_wrong_with_a_checkpoint_is_named(mode):
    ms.save_checkpoint({"w": normal(3)}, "net", enc_key=KEY, enc_mode=mode)
    # One wrong key in 256 leaves CBC's padding valid.
    for key in (bytes([n % 256, n // 256]) * 8 for n in range(600 if mode == "AES-CBC" else 2)):
        with pytest.raises(ValueError, match=r"'net\.ckpt'.*the key is wrong"):
            ms.load_checkpoint("net.ckpt", dec_key=key, dec_mode=mode)
    with pytest.raises(ValueError, match=f"encrypted with {mode}.*'dec_key'"):
        ms.load_checkpoint("net.ckpt")
    with pytest.raises(ValueError, match=f"encrypted with {mode}, but 'dec_mode'"):
        ms.load_checkpoint("net.ckpt", dec_key=KEY, dec_mode=MODES[MODES.index(mode) - 1])
    with pytest.raises(ValueError, match="not encrypted"):
        ms.load_checkpoint(FIXTURES / "crc.ckpt", dec_key=KEY, dec_mode=mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES[:2])
def test_no_cut_or_changed_byte_gives_other_values(mode, monkeypatch):
    monkeypatch.setattr(encryption, "BLOCK_BYTES", 48)
    values = {"a": normal(3), "b": normal(4)}
    ms.save_checkpoint(values, "net", enc_key=KEY, enc_mode=mode)
    whole = Path("net.ckpt").read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]:
            Path("net.ckpt").write_bytes(damaged)
            try:
                loaded = ms.load_checkpoint("net.ckpt", dec_key=KEY, dec_mode=mode)
            except ValueError as error:
                assert "cannot be loaded" in str(error)
            else:
                # GCM passes over four bytes of each vector.
                assert len(damaged) == len(whole) and mode == "AES-GCM"
                assert_close(loaded, values, 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"enc_key": KEY.decode()}, TypeError, "must be bytes, but got str"),
        ({"enc_key": KEY[:9]}, ValueError, r"length.*\[16, 24, 32\], but got 9"),
        ({"enc_key": KEY * 2, "enc_mode": "SM4-CBC"}, ValueError, r"length.*\[16\]"),
        ({"enc_key": KEY, "enc_mode": "ROT13"}, ValueError, "AES-GCM"),
        ({"enc_key": KEY, "format": "safetensors"}, ValueError, "never encrypted"),
    ],
)
def test_bad_arguments_write_nothing_and_do_not_show_the_key(options, error, message):
    for refusing in ms.CheckpointConfig, lambda **given: ms.save_checkpoint({"w": normal(1)}, "net", **given):
        with pytest.raises(error, match=message) as caught:
            refusing(**options)
        assert "01234" not in str(caught.value) and not os.listdir()


def test_a_run_amends_its_note_under_the_key():
    def halve(state):
        rate = state.optimizer.learning_rate
        rate.set_data(rate / 2)

    model = training.model()
    saving = ms.ModelCheckpoint(config=ms.CheckpointConfig(3, enc_key=KEY, enc_mode="AES-CBC"))
    model.train(1, training.dataset(), callbacks=[saving, training.after_step(halve)])
    loaded = ms.load_checkpoint(saving.latest_ckpt_file_name, dec_key=KEY, dec_mode="AES-CBC")
    assert_close(loaded["weight"], model.predict_network.weight)
    cipher = encryption.Cipher(KEY, "AES-CBC")
    assert "learning_rate" in Opened(Path(saving.latest_ckpt_file_name), cipher=cipher).note
    assert b"weight" not in all_bytes()


def xor(data, key):
    return (np.frombuffer(data, np.uint8) ^ np.resize(np.frombuffer(key, np.uint8), len(data))).tobytes()


@pytest.mark.parametrize(
    ("enc_mode", "dec_mode"),
    [
        ("AES-GCM", "AES-GCM"),
        ("SM4-CBC", "SM4-CBC"),
        (xor, lambda name, key: xor(Path(name).read_bytes(), key)),
    ],
)
def test_mindir(enc_mode, dec_mode):
    net, x = nn.Dense(3, 2), normal(1, 3)
    ms.export(net, x, file_name="net", file_format="MINDIR", enc_key=KEY, enc_mode=enc_mode)
    assert b"weight" not in all_bytes()
    assert_close(nn.GraphCell(ms.load("net.mindir", dec_key=KEY, dec_mode=dec_mode))(x), net(x))
    with pytest.raises(RuntimeError, match=r"the key (or the function 'dec_mode' )?is wrong"):
        ms.load("net.mindir", dec_key=OTHER, dec_mode=dec_mode)
    with pytest.raises(RuntimeError, match="encrypted"):
        ms.load("net.mindir")


def test_onnx_takes_only_a_function():
    onnx = pytest.importorskip("onnx")
    options = {"file_name": "net", "file_format": "ONNX", "enc_key": KEY}
    with pytest.raises(ValueError, match="must be a function"):
        ms.export(nn.ReLU(), normal(3), **options)
    with pytest.raises(TypeError, match="must return bytes"):
        ms.export(nn.ReLU(), normal(3), enc_mode=lambda data, key: None, **options)
    assert not os.listdir()
    ms.export(nn.ReLU(), normal(3), enc_mode=xor, **options)
    assert onnx.load_from_string(xor(Path("net.onnx").read_bytes(), KEY)).graph.input[0].name == "input"


def rows(numbers):
    return [{"n": n, "text": f"{SECRET} {n}", "data": SECRET.encode() * 300 * n} for n in numbers]


def new_writer():
    writer = mindrecord.FileWriter("set", overwrite=True)
    writer.set_header_size(2**14)
    writer.set_page_size(2**15)
    writer.add_schema({"n": {"type": "int32"}, "text": {"type": "string"}, "data": {"type": "bytes"}})
    return writer


def stored():
    return list(mindrecord.FileReader("set").get_next())


def encrypt(source, size, target, key):
    target.write(size.to_bytes(8, "big") + xor(source.read(size), key.encode()))


def decrypt(source, size, target, key):
    assert size == os.path.getsize(source.name) - len("ENCRYPT")
    target.write(xor(source.read(int.from_bytes(source.read(8), "big")), key.encode()))


@pytest.mark.parametrize("custom", [False, True])
def test_mindrecord_is_never_plain_on_disk(custom, monkeypatch):
    monkeypatch.setattr(record_encryption, "BLOCK_BYTES", 50_001)
    monkeypatch.setattr("zoospore._formats.mindrecord.writing._ENTRIES_HELD", 1)
    mindrecord.set_enc_key(KEY.decode())
    if custom:
        mindrecord.set_enc_mode(encrypt)
        mindrecord.set_dec_mode(decrypt)
    for opened, numbers in (
        (new_writer, range(4)),
        (lambda: mindrecord.FileWriter.open_for_append("set"), (4, 5)),
    ):
        writer = opened()
        for row in rows(numbers):
            writer.write_raw_data([row])
            assert SECRET.encode() not in all_bytes()
        writer.commit()
    assert stored() == rows(range(6))
    page = mindrecord.MindPage("set")
    page.category_field = "n"
    assert page.read_at_page_by_name("4", 0, 1) == rows([4])
    assert [int(n) for (n,) in dataset.MindDataset("set", ["n"], shuffle=False)] == list(range(6))
    assert SECRET.encode() not in all_bytes() and sorted(os.listdir()) == ["set", "set.db"]
    mindrecord.set_enc_key(OTHER.decode())
    with pytest.raises(RuntimeError, match=r"the key (or the function )?is wrong"):
        stored()
    mindrecord.set_dec_mode("AES-GCM" if custom else decrypt)
    with pytest.raises(RuntimeError, match="set_dec_mode"):
        stored()
    mindrecord.set_enc_key(None)
    with pytest.raises(RuntimeError, match=r"is encrypted.*set_enc_key"):
        stored()


def test_a_failing_function_loses_nothing():
    def failing(source, size, target, key):
        raise OSError("no room")

    mindrecord.set_enc_key(KEY.decode())
    writer = new_writer()
    writer.write_raw_data(rows([1]))
    writer.commit()
    writer.write_raw_data(rows([2]))
    mindrecord.set_enc_mode(failing)
    with pytest.raises(OSError, match="no room"):
        writer.commit()
    mindrecord.set_enc_mode()
    assert stored() == rows([1]) and SECRET.encode() not in all_bytes()
    writer.commit()
    assert stored() == rows([1, 2])


def test_the_key_at_the_commit_counts():
    writer = new_writer()
    writer.write_raw_data(rows([1]))
    writer.commit()
    writer.write_raw_data(rows([2]))
    mindrecord.set_enc_key(KEY.decode())
    with pytest.raises(RuntimeError, match="not encrypted"):
        stored()
    writer.commit()
    assert stored() == rows([1, 2]) and SECRET.encode() not in all_bytes()
    writer.write_raw_data(rows([3]))
    mindrecord.set_enc_key(None)
    writer.commit()
    assert stored() == rows([1, 2, 3])


def test_bad_mindrecord_settings():
    for setter, value in [
        (mindrecord.set_enc_key, KEY),
        (mindrecord.set_enc_key, "short"),
        (mindrecord.set_enc_key, "é" * 24),
        (mindrecord.set_enc_mode, "AES-CBC"),
        (mindrecord.set_dec_mode, 1),
    ]:
        with pytest.raises(ValueError, match=setter.__name__):
            setter(value)
    mindrecord.set_enc_key(KEY.decode())
    with pytest.raises(RuntimeError, match="'shard_num' must be 1"):
        mindrecord.FileWriter("set", 2)


def test_scratch_space_is_a_file_of_noise():
    generator, space, model = random.Random(0), scratch.Scratch(), io.BytesIO()
    file = scratch.Opened(space)
    for _ in range(50):
        start, data = generator.randint(0, space.size), SECRET.encode() * generator.randrange(9)
        for each in file, model:
            each.seek(start)
            each.write(data)
        start, count = generator.randint(0, space.size), generator.randrange(99)
        assert space.read_at(start, count) == model.getvalue()[start : start + count]
    assert SECRET.encode() not in os.pread(space._file.fileno(), space.size, 0)
