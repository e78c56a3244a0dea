"""The small kernels that a native loop needs between its iterations, and those that store sizes."""

import struct
from collections.abc import Sequence
from typing import cast

import torch

from zoospore._graph.backends.cpu.assembler import Function
from zoospore._graph.backends.cpu.indices import Index, Matrix, along, setting
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.sizes.expressions import computed


def copy(size: int) -> Kernel:
    """Copies `size` bytes from its first tensor to its second."""
    code = Function(2)
    code.copy(code.operand(0), code.operand(1), code.setting(size))
    return Kernel(code.module(), 1, code.settings, size)


def _bits(number: float) -> tuple[int]:
    bits: tuple[int] = struct.unpack("q", struct.pack("d", number))
    return bits


def number(value: float, dtype: torch.dtype) -> Kernel:
    """Stores an int64 or a float64 in its tensor."""
    code = Function(1)
    bits = computed(_bits, 1, value)[0] if dtype.is_floating_point else cast(int, value)
    code.store(code.operand(0), setting(code, bits).vector(torch.int64, 1), 0)
    return Kernel(code.module(), 1, code.settings, 0)


def count(stop: int, dtype: torch.dtype, lanes: int) -> Kernel:
    """Fills its tensor with the integers from zero on."""
    code = Function(1)
    target = Matrix(code, code.operand(0), 0, dtype.itemsize, dtype)

    def store(first: Index | int, width: int) -> None:
        target.at(0, first).store(Index(code, code.text(first)).counting(dtype, width))

    along(code, setting(code, stop), lanes, store)
    return Kernel(code.module(), 1, code.settings, stop)


def point(slots: Sequence[int]) -> Kernel:
    """Puts the addresses of its tensors into `slots`, all at once."""
    code = Function(len(slots))
    addresses = [code.operand(position) for position in range(len(slots))]
    for slot, address in zip(slots, addresses, strict=True):
        code.keep_address(code.address("%slots", f"{code.setting(slot)}", 8), address)
    return Kernel(code.module(), 1, code.settings, 0)


def count_down() -> Kernel:
    """Its second tensor becomes its first minus one, and its third whether that is still positive."""
    code = Function(3)
    left = code.load(code.operand(0), torch.int64, 1, 0) - 1
    code.store(code.operand(1), left, 0)
    code.store(code.operand(2), left > 0, 0)
    return Kernel(code.module(), 1, code.settings, 0)
