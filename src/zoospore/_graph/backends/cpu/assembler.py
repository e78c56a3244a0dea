"""Writes the text of one LLVM function, with vectors that Python's operators work on."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from zoospore._graph.ir.loops import Loop
from zoospore._graph.ir.operators import HALVES
from zoospore._graph.sizes.expressions import Size, is_surely

CACHE_LINE = 64
_REGISTER_TYPES = {
    torch.bool: "i1",
    torch.uint8: "i8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    # These two are only loaded, stored and cast.
    torch.float16: "i16",
    torch.bfloat16: "i16",
    torch.float32: "float",
    torch.float64: "double",
}


def vector_type(dtype: torch.dtype, width: int) -> str:
    return f"<{width} x {_REGISTER_TYPES[dtype]}>"


def _literal(number: Any, dtype: torch.dtype) -> str:
    if dtype is torch.bool:
        return "true" if number else "false"
    if not dtype.is_floating_point:
        return str(int(number))
    if dtype in HALVES:
        return str(torch.tensor(number, dtype=dtype).view(torch.int16).item())
    exact = torch.tensor(number, dtype=dtype).item()
    return "0x" + struct.pack(">d", exact).hex()


@dataclass(frozen=True, eq=False)
class Vector:
    """An LLVM value of `width` lanes. Nothing is reordered or contracted, so results match eager ones."""

    code: Function
    name: str
    dtype: torch.dtype
    width: int
    #: Of a bfloat16 that was just rounded: the same number as float32, which saves narrowing and widening it.
    wide: Vector | None = None

    @property
    def type(self) -> str:
        return vector_type(self.dtype, self.width)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Any) -> Vector:
        return other if isinstance(other, Vector) else self.code.constant(other, self.dtype, self.width)

    def _result(self, instruction: str, dtype: torch.dtype | None = None, width: int | None = None) -> Vector:
        return Vector(self.code, self.code.assign(instruction), dtype or self.dtype, width or self.width)

    def binary(self, instruction: str, other: Any) -> Vector:
        return self._result(f"{instruction} {self}, {self.like(other).name}")

    def intrinsic(self, name: str, *others: Any) -> Vector:
        if self.width & (self.width - 1):
            # At some other widths LLVM would call it once for each lane.
            picked = [min(lane, self.width - 1) for lane in range(2 ** self.width.bit_length())]
            first, *rest = (self.like(x).lanes(picked) for x in (self, *others))
            return first.intrinsic(name, *rest).lanes(range(self.width))
        element = (
            f"{'f' if self.is_float else 'i'}{1 if self.dtype is torch.bool else 8 * self.dtype.itemsize}"
        )
        function = f"@llvm.{name}.v{self.width}{element}"
        self.code.declare(f"{self.type} {function}({', '.join([self.type] * (1 + len(others)))})")
        return self._result(
            f"call {self.type} {function}({', '.join(str(self.like(v)) for v in (self, *others))})"
        )

    def compare(self, relation: str, other: Any) -> Vector:
        """`relation` is eq, ne, lt, le, gt or ge. NaN is unequal to everything."""
        if self.is_float:
            test = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            test = (
                f"icmp {'' if relation in ('eq', 'ne') else 's' if self.dtype.is_signed else 'u'}{relation}"
            )
        return self._result(f"{test} {self}, {self.like(other).name}", torch.bool)

    def select(self, chosen: Vector, otherwise: Any) -> Vector:
        return chosen._result(f"select {self}, {chosen}, {chosen.like(otherwise)}")

    def convert(self, instruction: str, dtype: torch.dtype) -> Vector:
        return self._result(f"{instruction} {self} to {vector_type(dtype, self.width)}", dtype)

    def to(self, dtype: torch.dtype) -> Vector:
        """The cast that torch makes."""
        if dtype is self.dtype:
            return self
        if self.dtype in HALVES:
            return self._from_half().to(dtype)
        if dtype in HALVES:
            return self.to(torch.float32)._to_half(dtype)
        if dtype is torch.bool:
            return self.compare("ne", 0)
        if dtype.is_floating_point:
            widen = "fpext" if dtype is torch.float64 else "fptrunc"
            return self.convert(
                widen if self.is_float else "sitofp" if self.dtype.is_signed else "uitofp", dtype
            )
        if self.is_float:
            whole = self.convert(
                "fptosi", torch.int64 if dtype in (torch.int64, torch.uint8) else torch.int32
            )
            return whole._result(f"freeze {whole}").to(dtype)
        if self.dtype is torch.bool or dtype.itemsize > self.dtype.itemsize:
            return self.convert("sext" if self.dtype.is_signed else "zext", dtype)
        return self.convert("trunc" if dtype.itemsize < self.dtype.itemsize else "bitcast", dtype)

    def _from_half(self) -> Vector:
        if self.dtype is torch.bfloat16:
            return self.wide or self.convert("zext", torch.int32).binary("shl", 16).convert(
                "bitcast", torch.float32
            )
        kind = f"<{self.width} x half>"
        half = self.code.assign(f"bitcast {self} to {kind}")
        return self._result(f"fpext {kind} {half} to {vector_type(torch.float32, self.width)}", torch.float32)

    def _to_half(self, dtype: torch.dtype) -> Vector:
        """Rounds to the nearest, and a tie to the even one."""
        if dtype is torch.bfloat16:
            bits = self.convert("bitcast", torch.int32)
            rounded = self.compare("eq", self).select(
                bits + 0x7FFF + (bits.binary("lshr", 16) & 1), 0x7FC00000
            )
            narrow = rounded.binary("lshr", 16).convert("trunc", dtype)
            return replace(narrow, wide=(rounded & -0x10000).convert("bitcast", torch.float32))
        kind = f"<{self.width} x half>"
        half = self.code.assign(f"fptrunc {self} to {kind}")
        return self._result(f"bitcast {kind} {half} to {vector_type(dtype, self.width)}", dtype)

    def lanes(self, picked: list[int] | range, second: Vector | None = None) -> Vector:
        """The lanes of `second` are numbered after this one's."""
        mask = ", ".join(f"i32 {lane}" for lane in picked)
        other = second or f"{self.type} poison"
        return self._result(
            f"shufflevector {self}, {other}, <{len(picked)} x i32> <{mask}>", width=len(picked)
        )

    def broadcast(self, width: int) -> Vector:
        """A single lane repeated `width` times; any other vector as it is."""
        return self if self.width == width else self.lanes([0] * width)

    def __add__(self, other: Any) -> Vector:
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Any) -> Vector:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Any) -> Vector:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Any) -> Vector:
        return self.binary("fdiv", other)

    def __and__(self, other: Any) -> Vector:
        return self.binary("and", other)

    def __or__(self, other: Any) -> Vector:
        return self.binary("or", other)

    def __xor__(self, other: Any) -> Vector:
        return self.binary("xor", other)

    def __neg__(self) -> Vector:
        return self._result(f"fneg {self}") if self.is_float else self.like(0) - self

    def __lt__(self, other: Any) -> Vector:
        return self.compare("lt", other)

    def __gt__(self, other: Any) -> Vector:
        return self.compare("gt", other)


def _transposed(quads: Sequence[Vector]) -> list[Vector]:
    """Transposes the 4 x 4 square that each four lanes of four vectors make."""
    width = quads[0].width

    def mixed(x: Vector, y: Vector, pattern: Sequence[int]) -> Vector:
        return x.lanes([group + lane for group in range(0, width, 4) for lane in pattern], y)

    pairs = [
        [mixed(x, y, (at, width + at, at + 1, width + at + 1)) for x, y in (quads[:2], quads[2:])]
        for at in (0, 2)
    ]
    return [mixed(x, y, (at, at + 1, width + at, width + at + 1)) for x, y in pairs for at in (0, 2)]


class Setting(int):
    """A number that the kernel reads at run time, so that other sizes can share its machine code.

    Python still sees its value. What is computed from it there is a constant of the code again.
    """

    register: str

    def __format__(self, spec: str) -> str:
        return self.register


class _SymbolicSetting(Size):
    """A `Setting` for a symbolic size. What Python computes from it is symbolic too."""

    register: str

    def __format__(self, spec: str) -> str:
        return self.register


class Function:
    """Addresses and counters are plain strings: a register's name or a number.

    A symbolic size becomes a setting wherever it is given as a number.
    """

    def __init__(self, tensors: int) -> None:
        """`%operands` holds a slot and an offset for each of `tensors`, and then the settings."""
        self._tensors, self.settings = tensors, list[int]()
        self._numbers = itertools.count()
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._declarations: dict[str, None] = {}
        self._symbolic: dict[int, int] = {}

    def assign(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def declare(self, signature: str) -> None:
        self._declarations[f"declare {signature}"] = None

    def constant(self, number: Any, dtype: torch.dtype, width: int) -> Vector:
        return Vector(self, f"splat ({_REGISTER_TYPES[dtype]} {_literal(number, dtype)})", dtype, width)

    def text(self, number: object) -> str:
        return f"{self.setting(number) if type(number) is Size else number}"

    def integer(self, instruction: str, left: str | int, right: str | int) -> str:
        return self.assign(f"{instruction} i64 {self.text(left)}, {self.text(right)}")

    def least(self, left: str | int, right: str | int) -> str:
        left, right = self.text(left), self.text(right)
        return self.assign(f"select i1 {self.integer('icmp slt', left, right)}, i64 {left}, i64 {right}")

    def unravel(self, index: str, sizes: Sequence[int]) -> list[str]:
        """A row-major position as one index for each axis."""
        found = []
        for size in sizes[:0:-1]:
            found.append(self.integer("urem", index, size))
            index = self.integer("udiv", index, size)
        return [index, *found[::-1]][: len(sizes)]

    def operand(self, position: int) -> str:
        """The address of one of a kernel's tensors."""
        slot, offset = (
            self.assign(f"load i64, ptr {self.address('%operands', 2 * position + k, 8)}") for k in (0, 1)
        )
        return self.address(self.kept_address(self.address("%slots", slot, 8)), offset, 1)

    def setting(self, number: int) -> int:
        if isinstance(number, _SymbolicSetting) or number in self._symbolic:
            return self._symbolic.get(number, number)
        made = _SymbolicSetting(number.terms) if isinstance(number, Size) else Setting(number)
        made.register = f"%s{(at := 2 * self._tensors + len(self.settings))}"
        self._symbolic.update({number: made} if isinstance(number, Size) else {})
        self.settings.append(number)
        self._entry += [
            f"%at{at} = getelementptr i64, ptr %operands, i64 {at}",
            f"%s{at} = load i64, ptr %at{at}",
        ]
        return made

    def with_settings(self, loop: Loop, kept: Collection[int] = (0,)) -> Loop:
        """The loop with its size and steps read at run time, except those in `kept`, which shape the code."""
        steps = tuple(
            step if not isinstance(step, Size) and step in kept else self.setting(step) for step in loop.steps
        )
        return Loop(self.setting(loop.size), loop.reduced, steps)

    def scratch(self, size: int) -> str:
        """`size` bytes on the thread's stack."""
        name = f"%v{next(self._numbers)}"
        self._entry.append(f"{name} = alloca [{size} x i8], align {CACHE_LINE}")
        return name

    def address(self, base: str, index: str | int, step: int) -> str:
        """`base` plus `index * step` bytes."""
        if is_surely(step, 0) or (index := self.text(index)) == "0":
            return base
        if isinstance(step, Setting | Size):
            return self.address(base, self.integer("mul", index, step), 1)
        if step < 0:
            return self.address(base, self.integer("sub", 0, index), -step)
        return self.assign(f"getelementptr [{step} x i8], ptr {base}, i64 {index}")

    def moved(self, at: Sequence[str], loops: Sequence[Loop], indices: Sequence[int | str]) -> list[str]:
        """Each tensor's address after so many iterations of each loop."""
        for loop, index in zip(loops, indices, strict=True):
            at = [self.address(base, index, step) for base, step in zip(at, loop.steps, strict=True)]
        return list(at)

    def variable(self, start: Vector) -> str:
        name = f"%v{next(self._numbers)}"
        self._entry.append(f"{name} = alloca {start.type}")
        self.set(name, start)
        return name

    def set(self, variable: str, value: Vector) -> None:
        self._lines.append(f"store {value}, ptr {variable}")

    def get(self, variable: str, dtype: torch.dtype, width: int) -> Vector:
        return Vector(self, self.assign(f"load {vector_type(dtype, width)}, ptr {variable}"), dtype, width)

    def load(self, address: str, dtype: torch.dtype, width: int, step: int) -> Vector:
        """`width` elements that lie `step` bytes apart."""
        if dtype is torch.bool:
            return self.load(address, torch.uint8, width, step).to(dtype)
        kind, element = vector_type(dtype, width), _REGISTER_TYPES[dtype]
        if width == 1 or is_surely(step, dtype.itemsize):
            return Vector(self, self.assign(f"load {kind}, ptr {address}, align 1"), dtype, width)
        if is_surely(step, 0):
            return self.load(address, dtype, 1, 0).broadcast(width)
        name = "poison"
        for lane in range(width):
            item = self.assign(f"load {element}, ptr {self.address(address, lane, step)}, align 1")
            name = self.assign(f"insertelement {kind} {name}, {element} {item}, i32 {lane}")
        return Vector(self, name, dtype, width)

    def load_across(self, addresses: Sequence[str], dtype: torch.dtype = torch.float32) -> list[Vector]:
        """Four vectors of float32: each of 4, 8 or 16 addresses gives their lane four elements in a row."""
        quads = [self.load(address, dtype, 4, dtype.itemsize) for address in addresses]
        while len(quads) > 4:
            groups = [quads[at : at + 4] for at in range(0, len(quads), 4)]
            pairs = (zip(x, y, strict=True) for x, y in zip(groups[::2], groups[1::2], strict=True))
            quads = [x.lanes(range(2 * x.width), y) for pair in pairs for x, y in pair]
        return _transposed([quad.to(torch.float32) for quad in quads])

    def store(self, address: str, value: Vector, step: int) -> None:
        value = value.to(torch.uint8) if value.dtype is torch.bool else value
        if value.width == 1 or is_surely(step, value.dtype.itemsize):
            self._lines.append(f"store {value}, ptr {address}, align 1")
        else:
            for lane in range(value.width):
                self.store(self.address(address, lane, step), value.lanes([lane]), step)

    def copy(self, source: str, target: str, size: int | str) -> None:
        self.declare("void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")
        self.do(
            f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {self.text(size)}, i1 false)"
        )

    def clear(self, target: str, size: int) -> None:
        self.declare("void @llvm.memset.p0.i64(ptr, i8, i64, i1)")
        self._lines.append(f"call void @llvm.memset.p0.i64(ptr {target}, i8 0, i64 {size}, i1 false)")

    def keep_address(self, place: str, address: str) -> None:
        self._lines.append(f"store ptr {address}, ptr {place}")

    def kept_address(self, place: str) -> str:
        return self.assign(f"load ptr, ptr {place}")

    def prefetch(self, address: str) -> None:
        """A hint, which is harmless past the end of the memory."""
        self.declare("void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self._lines.append(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 2, i32 1)")

    def mask(self, condition: str, width: int) -> Vector:
        return Vector(self, self.assign(f"bitcast i1 {condition} to <1 x i1>"), torch.bool, 1).broadcast(
            width
        )

    def any(self, mask: Vector) -> str:
        return self.assign(f"icmp ne i{mask.width} {self.assign(f'bitcast {mask} to i{mask.width}')}, 0")

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = next(self._numbers)
        self._lines += [f"br i1 {condition}, label %then{label}, label %done{label}", f"then{label}:"]
        yield
        self._lines += [f"br label %done{label}", f"done{label}:"]

    @contextmanager
    def loop(self, start: str | int, stop: str | int, step: int = 1) -> Iterator[str]:
        n, start, stop = next(self._numbers), self.text(start), self.text(stop)
        self._lines += [
            f"br label %enter{n}",
            f"enter{n}:",
            f"br label %test{n}",
            f"test{n}:",
            f"%i{n} = phi i64 [{start}, %enter{n}], [%next{n}, %step{n}]",
            f"%more{n} = icmp slt i64 %i{n}, {stop}",
            f"br i1 %more{n}, label %body{n}, label %done{n}",
            f"body{n}:",
        ]
        yield f"%i{n}"
        self._lines += [
            f"br label %step{n}",
            f"step{n}:",
            f"%next{n} = add nsw i64 %i{n}, {self.text(step)}",
            f"br label %test{n}",
            f"done{n}:",
        ]

    def module(self) -> str:
        header = "@kernel(ptr %slots, ptr %operands, i64 %begin, i64 %end)"
        body = ["entry:", *self._entry, *self._lines, "ret void"]
        return "\n".join([*self._declarations, f"define void {header} nounwind {{", *body, "}"])
