"""The small kernels that a native loop needs between its iterations."""

from collections.abc import Sequence

import torch

from zoospore._graph.backends.cpu.assembler import Function
from zoospore._graph.backends.cpu.kernel import Kernel


def copy(size: int) -> Kernel:
    """Copies `size` bytes from its first tensor to its second."""
    code = Function(2)
    code.copy(code.operand(0), code.operand(1), code.setting(size))
    return Kernel(code.module(), 1, code.settings, size)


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
