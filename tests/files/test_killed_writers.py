"""Whenever a writer dies, its files hold the old content or the new, whole, and the next writer works.

A forked child dies before its n-th file operation, or from then on in the middle of a write: the system kills
a process that writes past its limit on file sizes, in native code too.
"""

import io
import itertools
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from helpers import seeds

import zoospore as ms
from zoospore import dataset, mindrecord, nn
from zoospore._exchange import exporting
from zoospore._formats import strategy
from zoospore._formats.mindrecord import encryption
from zoospore.train import _background

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

ON_PATHS = {"open", "mkdir", "rename", "replace", "unlink", "rmdir", "chmod", "fsync", "sendfile"}
ON_FILES = {"write", "truncate", "close", "execute", "executemany"}
#: What a version of each content is, by the numbers that it holds.
OLD, NEW, NEXT = range(10, 22), range(30, 49), range(60, 67)


def is_file_operation(function):
    if isinstance(getattr(function, "__self__", None), io.IOBase | sqlite3.Connection):
        return function.__name__ in ON_FILES
    return function.__name__ in ON_PATHS or "safetensors" in (function.__module__ or "")


def watched(action, at_operation):
    numbers = itertools.count()

    def profile(frame, event, function):
        if event in ("c_call", "c_return") and is_file_operation(function):
            at_operation(next(numbers))

    # The thread that saves checkpoints is started anew, so that it is watched too.
    _background._Writer.__init__(_background._writer)
    sys.setprofile(profile)
    threading.setprofile(profile)
    try:
        action()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    return next(numbers)


def killed(action, operation, most_bytes):
    def at_operation(number):
        if number == operation and most_bytes is None:
            os.kill(os.getpid(), signal.SIGKILL)
        elif number == operation:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    if not (child := os.fork()):
        try:
            torch.set_num_threads(1)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            watched(action, at_operation)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL, -signal.SIGXFSZ)
    return status != 0


class Format(NamedTuple):
    write: Callable
    #: The numbers that the files hold.
    read: Callable
    #: Given for a writer that adds to what is there.
    append: Callable | None = None
    has_old: bool = True


def weights(numbers):
    return np.repeat(np.float32(numbers), 32).reshape(-1, 32)


def numbers_in(array):
    numbers = array[:, 0].astype(int).tolist()
    assert np.array_equal(array, weights(numbers))
    return numbers


def checkpoint(suffix, async_save=False, key=None):
    def write(numbers):
        tensors = {f"w{at:02}": ms.Tensor(row) for at, row in enumerate(weights(numbers))}
        ms.save_checkpoint(tensors, f"net.{suffix}", async_save=async_save, enc_key=key, format=suffix)
        _background.wait()

    def read():
        return numbers_in(
            np.stack(
                [x.asnumpy() for _, x in sorted(ms.load_checkpoint(f"net.{suffix}", dec_key=key).items())]
            )
        )

    return Format(write, read)


def records(shards, appends=False, has_old=True):
    first, last = ("set0", f"set{shards - 1}") if shards > 1 else ("set", "set")

    def fill(writer, numbers):
        writer.write_raw_data([{"n": n, "data": bytes([n]) * 5000} for n in numbers])
        writer.commit()

    def write(numbers):
        writer = mindrecord.FileWriter("set", shards, overwrite=has_old or numbers is NEXT)
        writer.set_header_size(2**14)
        writer.set_page_size(2**15)
        writer.add_schema({"n": {"type": "int32"}, "data": {"type": "bytes"}})
        fill(writer, numbers)

    def read():
        try:
            count = len(dataset.MindDataset(first))
        except ValueError:
            assert not [name for name in os.listdir() if name.startswith("set")]
            return []
        rows = list(mindrecord.FileReader(last).get_next())
        assert len(rows) == count and all(row["data"] == bytes([row["n"]]) * 5000 for row in rows)
        return sorted(row["n"] for row in rows)

    def append(numbers):
        fill(mindrecord.FileWriter.open_for_append(last), numbers)

    return Format(write, read, append if appends else None, has_old)


def saved_dataset():
    written = records(2, has_old=False)

    def write(numbers):
        # `save` does not overwrite, so what a killed one has committed is replaced by a `FileWriter`.
        if written.read():
            written.write(numbers)
            return
        rows = [(np.int32(n), np.array(bytes([n]) * 5000)) for n in numbers]
        dataset.GeneratorDataset(rows, ["n", "data"], shuffle=False).save("set", num_files=2)

    return written._replace(write=write)


def exported(file_format, run):
    def write(numbers):
        table = ms.Tensor(weights(numbers))
        ms.export(lambda x: x * table, ms.Tensor(1.0), file_name="net", file_format=file_format)

    return Format(write, lambda: numbers_in(run()))


def run_mindir():
    return nn.GraphCell(ms.load("net.mindir"))(ms.Tensor(1.0)).asnumpy()


def run_onnx():
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession("net.onnx", options).run(None, {"input": np.ones((), np.float32)})[0]


def write_strategy(numbers):
    stage = strategy.new(0)
    for number in numbers:
        layouts = {"dev_matrix": [{"dim": [1]}], "tensor_map": [{"dim": [-1]}]}
        stage.parallel_layout_item.add(param_name=str(number), parallel_layouts=layouts)
    os.makedirs("stages", exist_ok=True)
    Path("stages/stage.ckpt").write_bytes(strategy.encoded(stage, False))
    ms.merge_pipeline_strategys("stages", "all.ckpt")


def read_strategy():
    return sorted(int(name.removeprefix("0-")) for name in ms.build_searched_strategy("all.ckpt"))


FORMATS = {
    "ckpt": checkpoint("ckpt"),
    "safetensors": checkpoint("safetensors"),
    "ckpt_async": checkpoint("ckpt", async_save=True),
    "safetensors_async": checkpoint("safetensors", async_save=True),
    **{f"mindrecord_new_{shards}": records(shards, has_old=False) for shards in (1, 2)},
    **{f"mindrecord_overwrite_{shards}": records(shards) for shards in (1, 2)},
    **{f"mindrecord_append_{shards}": records(shards, appends=True) for shards in (1, 2)},
    "encrypted_ckpt_1": checkpoint("ckpt", key=bytes(16)),
    "encrypted_mindrecord_1": records(1),
    "encrypted_mindrecord_append_1": records(1, appends=True),
    "saved_dataset": saved_dataset(),
    "mindir": exported("MINDIR", run_mindir),
    "onnx": exported("ONNX", run_onnx),
    "onnx_with_weights_beside": exported("ONNX", run_onnx),
    "strategy": Format(write_strategy, read_strategy),
}


@seeds(1, 20)
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * name.endswith("_1")) for name in FORMATS]
)
def test_the_old_or_the_new_content_is_whole(name, seed, monkeypatch):
    if "onnx" in name:
        pytest.importorskip("onnx")
    if name == "onnx_with_weights_beside":
        monkeypatch.setattr(exporting, "_MOST_INLINE_BYTES", 0)
    if "encrypted" in name:
        monkeypatch.setattr(encryption._settings, "key", "k" * 16)
    (write, read, append, has_old), generator = FORMATS[name], random.Random(f"{name}{seed}")
    change, old = append or write, list(OLD) if has_old else []
    os.mkdir("old")
    with chdir("old"):
        if has_old:
            write(OLD)
    with chdir(shutil.copytree("old", "whole")):
        count = watched(lambda: change(NEW), lambda _: None)
        assert (new := read()) == [*(old if append else []), *NEW]
    # Most is at stake near the end, where the old content goes.
    points = [
        (generator.randrange(count), None),
        (generator.randrange(count * 3 // 4, count), None),
        (generator.randrange(count), round(2 ** generator.uniform(3, 15))),
    ]
    for at, (operation, most_bytes) in enumerate(points):
        with chdir(shutil.copytree("old", f"killed_{at}")):
            died = killed(lambda: change(NEW), operation, most_bytes)
            if "encrypted" in name:
                left = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
                assert not re.search(rb"w01\x12|\x1e{32}|SQLite|blob_fields", left)
            assert (found := read()) in ([old, new] if died else [new])
            change(NEXT)
            assert read() == [*(found if append else []), *NEXT]
            assert not [name for name in os.listdir() if name.startswith((".zoospore", "net.onnx.data."))]
