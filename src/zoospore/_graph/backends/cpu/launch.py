"""Runs a table of kernels and jumps in one native call, on torch's own OpenMP threads.

The table is int64. A launch is a row: the kernel's address, its number of items, how threads divide them, the
row's length, and the kernel's `operands`. A jump is a row too: 1, its weight, its target, 6, and the place of
a byte; it is taken if that is zero. A row that is just 0 ends the call, which returns its position.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import torch
from llvmlite import binding as llvm
from numpy.typing import NDArray

from zoospore._core.forks import cached_property
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.ir.operators import Abort
from zoospore._graph.sizes.expressions import Size, computed, hint, is_surely

#: A slot, which holds an address, and the bytes from there. Slot 0 holds zero, so its offsets are addresses.
Place = tuple[int, int]
Cells = ctypes.Array[ctypes.c_int64]
Slots = ctypes.Array[ctypes.c_void_p]

_OPENMP = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
_HEADER, _STOP, _JUMP = 4, 0, 1
#: Each thread does an equal part of the items; or, having done so, helps the next three with theirs. That
#: keeps a slow or busy core from holding up the rest, and pays from this much work for each thread.
_FIXED, _HELPING, _LEAST_HELPED_WORK = 1, 2, 10**6
#: Below about this many instructions, waking the threads costs more than they save. It is low because a
#: kernel that runs alone has to fetch what the other cores have just written.
_LEAST_THREADED_WORK = 60_000
#: After about this much work in loops the call returns and is resumed, so that Python sees Ctrl-C.
_PATIENCE = 2**28
#: What launching a kernel counts as.
_LAUNCH_WORK = 200
_ZERO = ctypes.c_int8(0)
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
#: It takes two arrays and two ints. Declaring those would make ctypes convert them, at twice the cost.
_RUNNER = ctypes.CFUNCTYPE(ctypes.c_int64)
_RUNNER_SOURCE = """
declare void @zoospore_GOMP_parallel(ptr, ptr, i32, i32)
declare i64 @llvm.umin.i64(i64, i64)
declare i32 @zoospore_omp_get_thread_num()
declare i32 @zoospore_omp_get_num_threads()

; Takes what is left of one member's part, a sixteenth at a time.
define internal void @drain(ptr %row, ptr %slots, ptr %counter, i64 %low, i64 %high) {
entry:
  %function = load ptr, ptr %row
  %operands = getelementptr i64, ptr %row, i64 4
  %count = sub i64 %high, %low
  %part = udiv i64 %count, 16
  %portion = add i64 %part, 1
  br label %take
take:
  %taken = atomicrmw add ptr %counter, i64 %portion monotonic
  %left = icmp ult i64 %taken, %count
  br i1 %left, label %work, label %done
work:
  %begin = add i64 %low, %taken
  %beyond = add i64 %begin, %portion
  %end = call i64 @llvm.umin.i64(i64 %beyond, i64 %high)
  call void %function(ptr %slots, ptr %operands, i64 %begin, i64 %end)
  br label %take
done:
  ret void
}

; `job` is blocks of 128 bytes, to keep cache lines apart: the row and slots, then each part's counter.
define internal void @worker(ptr %job) {
entry:
  %row = load ptr, ptr %job
  %slots_at = getelementptr ptr, ptr %job, i64 1
  %slots = load ptr, ptr %slots_at
  %member32 = call i32 @zoospore_omp_get_thread_num()
  %team32 = call i32 @zoospore_omp_get_num_threads()
  %member = zext i32 %member32 to i64
  %team = zext i32 %team32 to i64
  %items_at = getelementptr i64, ptr %row, i64 1
  %items = load i64, ptr %items_at
  %division_at = getelementptr i64, ptr %row, i64 2
  %division = load i64, ptr %division_at
  %helps = icmp eq i64 %division, 2
  %visits = call i64 @llvm.umin.i64(i64 %team, i64 4)
  br label %visit
visit:
  %visited = phi i64 [0, %entry], [%next, %help]
  %ahead = add i64 %member, %visited
  %owner = urem i64 %ahead, %team
  %low = mul i64 %items, %owner
  %high = add i64 %low, %items
  %begin = udiv i64 %low, %team
  %end = udiv i64 %high, %team
  br i1 %helps, label %help, label %fixed
help:
  %counter = getelementptr [16 x i64], ptr %job, i64 %owner, i64 16
  call void @drain(ptr %row, ptr %slots, ptr %counter, i64 %begin, i64 %end)
  %next = add i64 %visited, 1
  %more = icmp ult i64 %next, %visits
  br i1 %more, label %visit, label %done
fixed:
  %function = load ptr, ptr %row
  %operands = getelementptr i64, ptr %row, i64 4
  call void %function(ptr %slots, ptr %operands, i64 %begin, i64 %end)
  br label %done
done:
  ret void
}

define i64 @kernel(ptr %table, ptr %slots, i32 %first32, i32 %threads) {
entry:
  %first = zext i32 %first32 to i64
  %lines = add i32 %threads, 1
  %job = alloca [16 x i64], i32 %lines, align 128
  %slots_at = getelementptr ptr, ptr %job, i64 1
  store ptr %slots, ptr %slots_at
  %several = icmp sgt i32 %threads, 1
  br label %fetch
fetch:
  %at = phi i64 [%first, %entry], [%following, %alone], [%following, %start], [%onward, %jump]
  %spent = phi i64 [0, %entry], [%spent, %alone], [%spent, %start], [%total, %jump]
  %row = getelementptr i64, ptr %table, i64 %at
  %function = load i64, ptr %row
  %rested = icmp slt i64 %spent, PATIENCE
  %given = icmp ne i64 %function, 0
  %more = and i1 %given, %rested
  br i1 %more, label %decode, label %done
decode:
  %second_at = getelementptr i64, ptr %row, i64 1
  %second = load i64, ptr %second_at
  %third_at = getelementptr i64, ptr %row, i64 2
  %third = load i64, ptr %third_at
  %length_at = getelementptr i64, ptr %row, i64 3
  %length = load i64, ptr %length_at
  %following = add i64 %at, %length
  %is_jump = icmp eq i64 %function, 1
  br i1 %is_jump, label %jump, label %launch
jump:
  %slot_at = getelementptr i64, ptr %row, i64 4
  %slot = load i64, ptr %slot_at
  %offset_at = getelementptr i64, ptr %row, i64 5
  %offset = load i64, ptr %offset_at
  %base_at = getelementptr ptr, ptr %slots, i64 %slot
  %base = load ptr, ptr %base_at
  %byte_at = getelementptr i8, ptr %base, i64 %offset
  %byte = load i8, ptr %byte_at
  %taken = icmp eq i8 %byte, 0
  %onward = select i1 %taken, i64 %third, i64 %following
  %total = add i64 %spent, %second
  br label %fetch
launch:
  %wanted = icmp ne i64 %third, 0
  %use_team = and i1 %wanted, %several
  br i1 %use_team, label %together, label %alone
together:
  store ptr %row, ptr %job
  %helping = icmp eq i64 %third, 2
  br i1 %helping, label %reset, label %start
reset:
  %line = phi i32 [1, %together], [%next_line, %reset]
  %counter = getelementptr [16 x i64], ptr %job, i32 %line
  store i64 0, ptr %counter
  %next_line = add i32 %line, 1
  %is_reset = icmp eq i32 %next_line, %lines
  br i1 %is_reset, label %start, label %reset
start:
  call void @zoospore_GOMP_parallel(ptr @worker, ptr %job, i32 %threads, i32 0)
  br label %fetch
alone:
  %callee = inttoptr i64 %function to ptr
  %operands = getelementptr i64, ptr %row, i64 4
  call void %callee(ptr %slots, ptr %operands, i64 0, i64 %second)
  br label %fetch
done:
  ret i64 %at
}
""".replace("PATIENCE", str(_PATIENCE))

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def threads() -> int:
    # A forked child has lost the pool's threads and would wait for them for ever.
    return 1 if _forked else torch.get_num_threads()


@cache
def _openmp_runner() -> Callable[[Cells, Slots, int, int], int] | None:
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


def _run_portably(table: Cells, slots: Slots, row: int, threads: int) -> int:
    while table[row] != _STOP:
        function, items, third, length = table[row : row + _HEADER]
        if function == _JUMP:
            slot, offset = table[row + _HEADER : row + length]
            row = row + length if ctypes.c_int8.from_address((slots[slot] or 0) + offset).value else third
            continue
        kernel, operands = _KERNEL(function), ctypes.addressof(table) + 8 * (row + _HEADER)
        team = threads if third else 1
        parts = [(slots, operands, items * k // team, items * (k + 1) // team) for k in range(team)]
        others = [_pool().submit(kernel, *part) for part in parts[1:]]
        kernel(*parts[0])
        for other in others:
            other.result()
        row += length
    return row


def _division(items: int, work: int) -> tuple[int]:
    is_threaded = items > 1 and work >= _LEAST_THREADED_WORK
    return (is_threaded * (_HELPING if work >= _LEAST_HELPED_WORK * threads() else _FIXED),)


class Table:
    def __init__(self) -> None:
        self.cells: list[int] = []
        self._failures: dict[int, str] = {}
        #: For each launch, the source of the kernel whose address its first cell is to hold.
        self.sources: dict[int, str] = {}
        self._work, self._is_threaded = 0, False

    def launch(self, kernel: Kernel, places: Sequence[Place]) -> None:
        operands = [*(number for place in places for number in place), *kernel.settings]
        [division] = computed(_division, 1, kernel.items, kernel.work)
        self.sources[len(self.cells)] = kernel.source
        self.cells += [_STOP, kernel.items, division, _HEADER + len(operands), *operands]
        self._is_threaded |= not is_surely(division, 0)
        self._work += hint(kernel.work) + _LAUNCH_WORK

    def _jump(self, unless: Place | None, target: int = 0, weight: int = 0) -> int:
        self.cells += [_JUMP, weight, target, _HEADER + 2, *(unless or (0, ctypes.addressof(_ZERO)))]
        return len(self.cells) - _HEADER

    def _land(self, jump: int) -> None:
        self.cells[jump] = len(self.cells)

    def either(self, test: Place, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        """The functions add the rows for each outcome of a bool."""
        to_otherwise = self._jump(test)
        then()
        to_end = self._jump(None)
        self._land(to_otherwise)
        otherwise()
        self._land(to_end)

    def repeat(self, test: Place, body: Callable[[], None]) -> None:
        start, work = len(self.cells), self._work
        to_end = self._jump(test)
        body()
        self._jump(None, start, self._work - work + _LAUNCH_WORK)
        self._land(to_end)

    def fail(self, reason: str) -> None:
        self._failures[len(self.cells)] = reason
        self.cells.append(_STOP)

    @cached_property
    def _symbolic(self) -> list[int]:
        return [at for at, cell in enumerate(self.cells) if isinstance(cell, Size)]

    @property
    def sizes(self) -> list[int]:
        """The cells that are symbolic."""
        return [self.cells[at] for at in self._symbolic]

    @cached_property
    def _template(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        cells = np.array([0 if isinstance(cell, Size) else cell for cell in self.cells] + [_STOP], np.int64)
        cells[[*self.sources]] = [*map(host().address_of, self.sources.values())]
        return cells, np.array(self._symbolic, np.intp)

    def runner(self, slots: Slots, sizes: Sequence[int] = ()) -> Callable[[], None]:
        """`sizes` are the numbers for the symbolic cells."""
        (template, symbolic), end = self._template, len(self.cells)
        cells = template.copy() if sizes else template
        cells[symbolic] = sizes
        table = (ctypes.c_int64 * len(cells)).from_buffer(cells.data)
        native, failures, is_threaded = _openmp_runner() or _run_portably, self._failures, self._is_threaded

        def run() -> None:
            row = 0
            while (row := native(table, slots, row, threads() if is_threaded else 1)) != end:
                if row in failures:
                    raise Abort(failures[row])

        return run


def prepare(tables: Sequence[Table]) -> None:
    """Compiles all their kernels at once, which lets threads divide the work."""
    host().prepare([_RUNNER_SOURCE, *(source for table in tables for source in table.sources.values())])
