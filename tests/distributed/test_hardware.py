"""Streams, events, memory figures and tuning, on each device that is present."""

import os
import time

import pytest
import torch

import zoospore as ms
from zoospore import device_context, hal, ops, runtime
from zoospore._core import context, devices


@pytest.fixture(params=["CPU", pytest.param("GPU", marks=pytest.mark.gpu)])
def target(request):
    ms.set_device(request.param)
    yield request.param
    ms.set_device("CPU")


def test_work_on_another_stream(target):
    stream, x = runtime.Stream(), ops.ones((4, 4))
    stream.wait_stream(runtime.current_stream())
    with runtime.StreamCtx(stream):
        assert hal.current_stream() is stream
        y = x @ x
        done = stream.record_event()
    assert runtime.current_stream() is runtime.default_stream()
    done.wait()
    assert y.sum() == 64
    runtime.synchronize()
    assert done.query() and stream.query()
    with pytest.raises(TypeError, match="expected a Stream"):
        runtime.set_cur_stream(done)


def test_events_measure_time(target):
    start, end = runtime.Event(enable_timing=True), runtime.Event(enable_timing=True)
    start.record()
    start.synchronize()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    time.sleep(0.02)
    end.record()
    assert 19 < start.elapsed_time(end) < 20_000


def test_memory_figures(target):
    runtime.reset_peak_memory_stats()
    before, size = runtime.memory_allocated(), 2**22 * (target == "GPU")
    x = ops.ones(2**20)
    assert hal.memory_allocated() - before == size <= runtime.memory_stats()["total_reserved_memory"]
    del x
    runtime.reset_max_memory_reserved()
    assert runtime.max_memory_allocated() - before == size
    runtime.reset_max_memory_allocated()
    assert runtime.max_memory_allocated() == before
    assert runtime.empty_cache() >= 0 and "max_allocated_memory" in hal.memory_summary()


def test_devices(target):
    assert hal.is_available(target) and hal.device_count() >= 1 and hal.get_device_name(0)
    assert (hal.get_device_capability(0) is None) == (target == "CPU")
    assert device_context.gpu.device_count() == torch.cuda.device_count()
    assert device_context.cpu.is_available() and not device_context.ascend.is_available()
    with pytest.raises(ValueError, match="device_id"):
        hal.get_device_name(99)


def test_tuning_reaches_the_kernel_library(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    device_context.gpu.op_tuning.conv_fprop_algo("performance")
    assert torch.backends.cudnn.benchmark and ms.get_context("gpu_config")["conv_fprop_algo"] == "performance"
    threads = torch.get_num_threads()
    device_context.cpu.op_tuning.threads_num(threads + 1)
    assert torch.get_num_threads() == threads + 1
    device_context.cpu.threads_num(threads)
    runtime.set_memory(max_size="59GB")
    assert ms.get_context("max_device_memory") == "59GB"
    for wrong in (
        lambda: runtime.set_memory("2MB"),
        lambda: device_context.ascend.op_precision.precision_mode(""),
    ):
        with pytest.raises(ValueError, match="must be"):
            wrong()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_affinity():
    cores = os.sched_getaffinity(0)
    try:
        runtime.set_cpu_affinity(True, [f"{min(cores)}-{min(cores)}"])
        assert os.sched_getaffinity(0) == {min(cores)}
    finally:
        os.sched_setaffinity(0, cores)


def test_the_context_applies_gpu_config(monkeypatch):
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    monkeypatch.setitem(context._settings, "gpu_config", {})
    for is_on, algorithm in ((True, "performance"), (False, "normal")):
        flags = dict.fromkeys(["matmul_allow_tf32", "conv_allow_tf32"], is_on)
        ms.set_context(gpu_config=flags | {"conv_fprop_algo": algorithm})
        assert matmul.allow_tf32 is cudnn.allow_tf32 is cudnn.benchmark is is_on


def test_determinism_holds_for_a_gpu_that_is_chosen_later(monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "use_deterministic_algorithms", asked.append)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "has_used_gpu", False)
    ms.set_deterministic(True)
    devices.resolve("GPU")
    ms.set_deterministic(False)
    assert asked == [True, False]
