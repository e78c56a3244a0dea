"""Encrypted files go both ways with real MindSpore: each side reads what the other wrote."""

import os
from pathlib import Path

import pytest
from helpers import run_python

pytestmark = pytest.mark.peer

PROGRAM = """
import sys
import numpy as np
import mindspore as ms
from mindspore import dataset, mindrecord, nn

KEY = b"0123456789abcdef"
CIPHERS = [(mode, KEY) for mode in ("AES-GCM", "AES-CBC", "SM4-CBC")]
CIPHERS += [("AES-GCM", KEY * 2), ("AES-CBC", KEY + KEY[:8])]
# More than a block of either side.
LARGE = np.arange(17 * 2**20, dtype=np.float32)
X = np.float32([[1, -2, 3]])


def xor(data, key):
    return (np.frombuffer(data, np.uint8) ^ key[3]).tobytes()


def encrypt(source, size, target, key):
    target.write(size.to_bytes(8, "big") + xor(source.read(size), key.encode()))


def decrypt(source, size, target, key):
    target.write(xor(source.read(int.from_bytes(source.read(8), "big")), key.encode()))


def rows(numbers):
    return [{"n": n, "data": bytes([n]) * 20_000_000} for n in numbers]


def record_modes():
    mindrecord.set_enc_key(KEY.decode())
    for name, encrypting, decrypting in ("built_in", "AES-GCM", None), ("custom", encrypt, decrypt):
        mindrecord.set_enc_mode(encrypting)
        mindrecord.set_dec_mode(decrypting)
        yield name


def write():
    net = nn.Dense(3, 2, weight_init="ones", bias_init="ones")
    for at, (mode, key) in enumerate(CIPHERS):
        values = {"w": ms.Parameter(ms.Tensor(LARGE if at < 2 else X), "w")}
        ms.save_checkpoint(values, f"{at}.ckpt", enc_key=key, enc_mode=mode, crc_check=at == 3)
    for at, (mode, key) in enumerate([*CIPHERS, (xor, KEY)]):
        ms.export(net, ms.Tensor(X), file_name=f"{at}", file_format="MINDIR", enc_key=key, enc_mode=mode)
    for name in record_modes():
        writer = mindrecord.FileWriter(name)
        writer.add_schema({"n": {"type": "int32"}, "data": {"type": "bytes"}})
        writer.write_raw_data(rows([1, 2]))
        writer.commit()


def read():
    ms.set_context(mode=ms.GRAPH_MODE)
    for at, (mode, key) in enumerate(CIPHERS):
        loaded = ms.load_checkpoint(f"{at}.ckpt", dec_key=key, dec_mode=mode, crc_check=True)
        assert np.array_equal(loaded["w"].asnumpy(), LARGE if at < 2 else X)
    for at, (mode, key) in enumerate([*CIPHERS, (lambda name, key: xor(open(name, "rb").read(), key), KEY)]):
        net = nn.GraphCell(ms.load(f"{at}.mindir", dec_key=key, dec_mode=mode))
        assert net(ms.Tensor(X)).asnumpy().tolist() == [[3, 3]]
    for name in record_modes():
        assert [int(n) for (n,) in dataset.MindDataset(name, ["n"], shuffle=False)] == [1, 2]
        writer = mindrecord.FileWriter.open_for_append(name)
        writer.write_raw_data(rows([3]))
        writer.commit()


def read_appended():
    for name in record_modes():
        assert list(mindrecord.FileReader(name).get_next()) == rows([1, 2, 3])


globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize("we_start", [True, False])
def test_each_reads_what_the_other_wrote(we_start):
    Path("program.py").write_text(PROGRAM)
    for at, action in enumerate(["write", "read", "read_appended"], we_start):
        if at % 2:
            done = run_python("-m", "zoospore", "run", "program.py", action)
        else:
            done = run_python("program.py", action, python=os.environ["MINDSPORE_PYTHON"])
        assert done.returncode == 0, done.stderr
