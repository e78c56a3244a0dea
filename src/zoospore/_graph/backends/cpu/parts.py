"""Loads and stores under a mask, for what a symbolic size leaves over after its whole vectors."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from zoospore._graph.backends.cpu.assembler import Vector, vector_type
from zoospore._graph.backends.cpu.indices import Index, Matrix, each
from zoospore._graph.sizes.expressions import is_surely


@dataclass(frozen=True)
class Part:
    """The first `count` lanes of a vector, which may be none or all.

    It loads and stores as a `Function` does, but touches no memory for the other lanes.
    """

    count: Index
    #: The float32 elements in a register, which tell what the processor can load under a mask.
    lanes: int

    def after(self, first: int) -> Part:
        return Part(self.count - first, self.lanes)

    def mask(self, width: int) -> Vector:
        lanes = Index(self.count.code, "0").counting(torch.int32, width)
        return lanes < self.count.vector(torch.int32, width)

    def _has_instruction(self, dtype: torch.dtype, step: int) -> bool:
        is_wide_enough = self.lanes >= 16 or (self.lanes == 8 and dtype.itemsize >= 4)
        return is_wide_enough and is_surely(step, dtype.itemsize)

    def _by_element(self, source: Matrix, target: Matrix, width: int) -> None:
        with each(self.count.code, 0, self.count.at_most(width)) as lane:
            target.at(0, lane).store(source.at(0, lane).load(1))

    def load(self, address: str, dtype: torch.dtype, width: int, step: int) -> Vector:
        """The other lanes are zero, unless all repeat one element."""
        code, kind = self.count.code, vector_type(dtype, width)
        if is_surely(step, 0):
            return code.load(address, dtype, width, step)
        if dtype is torch.bool:
            return self.load(address, torch.uint8, width, step).to(dtype)
        if not self._has_instruction(dtype, step):
            copy = Matrix.scratch(code, 1, width, dtype)
            self._by_element(Matrix(code, address, 0, step, dtype), copy, width)
            return copy.load(width)
        function, mask = f"{kind} @llvm.masked.load.{_suffix(dtype, width)}", self.mask(width)
        code.declare(f"{function}(ptr, i32, {mask.type}, {kind})")
        loaded = code.assign(f"call {function}(ptr {address}, i32 1, {mask}, {kind} zeroinitializer)")
        return Vector(code, loaded, dtype, width)

    def store(self, address: str, value: Vector, step: int) -> None:
        value = value.to(torch.uint8) if value.dtype is torch.bool else value
        code, dtype, width = self.count.code, value.dtype, value.width
        if not self._has_instruction(dtype, step):
            (copy := Matrix.scratch(code, 1, width, dtype)).store(value)
            return self._by_element(copy, Matrix(code, address, 0, step, dtype), width)
        function, mask = f"void @llvm.masked.store.{_suffix(dtype, width)}", self.mask(width)
        code.declare(f"{function}({value.type}, ptr, i32, {mask.type})")
        return code.do(f"call {function}({value}, ptr {address}, i32 1, {mask})")


def _suffix(dtype: torch.dtype, width: int) -> str:
    return f"v{width}{'f' if dtype in (torch.float32, torch.float64) else 'i'}{8 * dtype.itemsize}.p0"
