"""Compiled functions among threads and forked children, and the cache that processes share."""

import ctypes
import gc
import multiprocessing
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_close, normal

import zoospore as ms
from zoospore import ops
from zoospore._extensions.building import shared_library
from zoospore._graph.backends.cpu import cache
from zoospore._graph.backends.cpu.machine import Machine

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
PATIENCE = 30


def layer(x):
    return ops.tanh(x @ x.T) @ x


def assert_a_child_works(*checks):
    def everything():
        x = ops.ones((300, 300))
        assert_close((x * 2 + 1).sum(), 3 * 300 * 300)
        assert_close(ms.grad(lambda v: (v @ v).sum())(x), x * 600)
        assert_close(ms.jit(lambda v: (v * 7).max(), fullgraph=True)(x), 7)
        assert gc.isenabled()
        for check in checks:
            check()

    child = multiprocessing.get_context("fork").Process(target=everything)
    child.start()
    child.join(PATIENCE)
    status = child.exitcode
    child.kill()
    child.join()
    assert status == 0


def test_a_child_computes_on_threads_after_its_parent_has():
    threads, x, compiled = torch.get_num_threads(), normal(300, 300), ms.jit(layer)
    torch.set_num_threads(2)
    try:
        expected = layer(x)
        assert_close(compiled(x), expected, 1e-3)
        assert_a_child_works(lambda: assert_close(compiled(x), expected, 1e-3))
        assert torch.get_num_threads() == 2
        assert_close(layer(x), expected)
    finally:
        torch.set_num_threads(threads)


def test_a_child_calls_a_function_that_another_thread_was_running():
    inside, forked, parent = threading.Event(), threading.Event(), os.getpid()

    def pause(array):
        if os.getpid() == parent:
            inside.set()
            forked.wait(PATIENCE)
        return array

    operator = ops.Custom(pause, lambda shape: shape, lambda dtype: dtype, "pyfunc")
    x, compiled = normal(3, 3), ms.jit(lambda v: operator(layer(v)) + layer(-v), fullgraph=True)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(compiled, x)
        assert inside.wait(PATIENCE)
        assert_a_child_works(lambda: assert_close(compiled(x), x * 0))
        forked.set()
        assert_close(result.result(), x * 0)


def test_a_child_compiles_though_another_thread_was_compiling(monkeypatch):
    begun, forking, original = threading.Event(), threading.Event(), Machine._compile

    def slowly(machine, source):
        begun.set()
        forking.wait(0.2)
        return original(machine, source)

    monkeypatch.setattr(Machine, "_compile", slowly)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(ms.jit(lambda v: (v.sin() * v).cos().exp() - v.erf()), ops.zeros(5))
        assert begun.wait(PATIENCE)
        assert_a_child_works()
        forking.set()
        assert_close(result.result(), [np.e] * np.ones(5))


def test_kernels_are_compiled_side_by_side(monkeypatch, tmp_path):
    both, original = threading.Barrier(2, timeout=PATIENCE), Machine._compile
    monkeypatch.setattr(Machine, "_compile", lambda *given: (both.wait(), original(*given))[1])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setenv("ZOOSPORE_CACHE_DIR", str(tmp_path / "cache"))
    machine, sources = Machine(), [f"define i32 @kernel() {{ ret i32 {number} }}" for number in range(4)]
    machine.prepare(sources * 2)
    functions = [ctypes.CFUNCTYPE(ctypes.c_int32)(machine.address_of(source)) for source in sources]
    assert [function() for function in functions] == [0, 1, 2, 3] and machine.compiled == 4


def test_threads_that_share_a_compiled_function_get_their_own_results():
    compiled, gradient = ms.jit(layer), ms.grad(lambda x: compiled(x))
    inputs = [normal(48, 48, seed=seed) for seed in range(3)]

    def work(x):
        return [(compiled(x), gradient(x)) for _ in range(25)]

    with ThreadPoolExecutor(3) as pool:
        for x, results in zip(inputs, pool.map(work, inputs), strict=True):
            assert_close(results, [(layer(x), ms.grad(layer)(x))] * 25, 1e-2)


def test_two_threads_can_be_inside_one_compiled_function():
    both = threading.Barrier(2, timeout=PATIENCE)
    first = threading.Event()

    def meet(array):
        first.set()
        both.wait()
        return array

    operator = ops.Custom(meet, lambda shape: shape, lambda dtype: dtype, "pyfunc")
    compiled, x = ms.jit(lambda v: operator(v.exp()) + v.sin() @ v, fullgraph=True), normal(4, 4)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(compiled, x)
        assert first.wait(PATIENCE)
        assert_close([compiled(-x), other.result()], [v.exp() + v.sin() @ v for v in (-x, x)])


@pytest.fixture
def folder(monkeypatch):
    monkeypatch.setenv("ZOOSPORE_CACHE_DIR", "cache")
    before = os.umask(0)
    yield Path("cache")
    os.umask(before)


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o1707])
@pytest.mark.parametrize("part", [".", "kernels", "kernels/key"])
def test_code_that_others_could_have_written_is_not_read(folder, part, mode):
    cache.write("key", b"code")
    assert cache.read("key") == b"code"
    (folder / part).chmod(mode)
    assert cache.read("key") is None


def test_a_folder_that_is_open_or_of_another_user_is_left_alone(folder, monkeypatch):
    folder.mkdir(0o777)
    cache.write("key", b"code")
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    cache.write("key", b"code")
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda entry: entry.write_bytes(b""),
        lambda entry: entry.write_bytes(entry.read_bytes()[:-1]),
        lambda entry: entry.write_bytes(entry.read_bytes().replace(b"code", b"cods")),
        lambda entry: entry.with_name("other").replace(entry),
        lambda entry: entry.chmod(0o666),
        lambda entry: (entry.unlink(), entry.symlink_to("other")),
        lambda entry: (entry.unlink(), os.mkfifo(entry)),
    ],
)
def test_a_spoilt_entry_is_not_read_but_replaced(folder, spoil):
    cache.write("key", b"code")
    cache.write("other", b"else")
    spoil(folder / "kernels" / "key")
    assert cache.read("key") is None
    cache.write("key", b"again")
    assert cache.read("key") == b"again"


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_a_library_is_built_again_if_it_is_damaged_or_open(folder):
    source = Path("seven.c")
    source.write_text("int seven(void) { return 7; }")

    def build():
        return shared_library("seven", [source], [], [])

    library = build()
    whole = library.read_bytes()
    library.write_bytes(whole[:999])
    assert build().read_bytes() == whole
    folder.chmod(0o777)
    assert not build().is_relative_to(folder.resolve())
    assert ctypes.CDLL(str(build())).seven() == 7
