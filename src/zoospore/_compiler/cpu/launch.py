"""Runs a sequence of kernels in one native call, on torch's own OpenMP threads.

A launch is a row of int64: the kernel's address, its number of items, whether to use threads, the row's
length, and the kernel's `operands`. A zero ends the table.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import torch
from llvmlite import binding as llvm

from zoospore._compiler.cpu.kernel import Kernel
from zoospore._compiler.cpu.machine import host

_OPENMP = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
_HEADER = 4
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_RUNNER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32)
_RUNNER_SOURCE = """
declare void @zoospore_GOMP_parallel(ptr, ptr, i32, i32)
declare i32 @zoospore_omp_get_thread_num()
declare i32 @zoospore_omp_get_num_threads()

define internal void @share(ptr %row, ptr %slots, i64 %member, i64 %team) {
  %function = load ptr, ptr %row
  %items_at = getelementptr i64, ptr %row, i64 1
  %items = load i64, ptr %items_at
  %operands = getelementptr i64, ptr %row, i64 4
  %low = mul i64 %items, %member
  %high = add i64 %low, %items
  %begin = udiv i64 %low, %team
  %end = udiv i64 %high, %team
  call void %function(ptr %slots, ptr %operands, i64 %begin, i64 %end)
  ret void
}

define internal void @worker(ptr %job) {
  %row = load ptr, ptr %job
  %slots_at = getelementptr ptr, ptr %job, i64 1
  %slots = load ptr, ptr %slots_at
  %member32 = call i32 @zoospore_omp_get_thread_num()
  %team32 = call i32 @zoospore_omp_get_num_threads()
  %member = zext i32 %member32 to i64
  %team = zext i32 %team32 to i64
  call void @share(ptr %row, ptr %slots, i64 %member, i64 %team)
  ret void
}

define void @kernel(ptr %table, ptr %slots, i32 %threads) {
entry:
  %job = alloca ptr, i64 2
  %slots_at = getelementptr ptr, ptr %job, i64 1
  store ptr %slots, ptr %slots_at
  %several = icmp sgt i32 %threads, 1
  br label %launch
launch:
  %row = phi ptr [%table, %entry], [%following, %next]
  %threaded_at = getelementptr i64, ptr %row, i64 2
  %threaded = load i64, ptr %threaded_at
  %wanted = icmp ne i64 %threaded, 0
  %use_team = and i1 %wanted, %several
  br i1 %use_team, label %together, label %alone
together:
  store ptr %row, ptr %job
  call void @zoospore_GOMP_parallel(ptr @worker, ptr %job, i32 %threads, i32 0)
  br label %next
alone:
  call void @share(ptr %row, ptr %slots, i64 0, i64 1)
  br label %next
next:
  %length_at = getelementptr i64, ptr %row, i64 3
  %length = load i64, ptr %length_at
  %following = getelementptr i64, ptr %row, i64 %length
  %function = load i64, ptr %following
  %more = icmp ne i64 %function, 0
  br i1 %more, label %launch, label %done
done:
  ret void
}
"""

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def _threads() -> int:
    # A forked child has lost the pool's threads and would wait for them for ever.
    return 1 if _forked else torch.get_num_threads()


@cache
def _openmp_runner() -> Any:
    """None where torch is not built on an OpenMP library with GCC's interface."""
    try:
        library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
        for name in _OPENMP:
            llvm.add_symbol(f"zoospore_{name}", ctypes.cast(getattr(library, name), ctypes.c_void_p).value)
    except (OSError, AttributeError):
        return None
    return _RUNNER(host().address_of(_RUNNER_SOURCE))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "zoospore")


def _run_portably(table: Any, slots: Any, threads: int) -> None:
    row = 0
    while table[row]:
        function, items, threaded, length = table[row : row + _HEADER]
        kernel, operands = _KERNEL(function), ctypes.addressof(table) + 8 * (row + _HEADER)
        team = threads if threaded else 1
        shares = [(slots, operands, items * k // team, items * (k + 1) // team) for k in range(team)]
        others = [_pool().submit(kernel, *share) for share in shares[1:]]
        kernel(*shares[0])
        for other in others:
            other.result()
        row += length


def launcher(launches: Sequence[tuple[Kernel, Sequence[tuple[int, int]]]], slots: Any) -> Callable[[], None]:
    """A function that runs the kernels in order. Each comes with a (slot, byte offset) for each tensor."""
    cells: list[int] = []
    for kernel, places in launches:
        operands = [kernel.extent, *(number for place in places for number in place)]
        cells += [
            host().address_of(kernel.source),
            kernel.items,
            kernel.threaded,
            _HEADER + len(operands),
            *operands,
        ]
    table = (ctypes.c_int64 * (len(cells) + 1))(*cells)
    run = _openmp_runner() or _run_portably
    return lambda: run(table, slots, _threads())
