"""Integers and matrices of a kernel, for generators whose loops have bounds that are known at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from zoospore._graph.backends.cpu.assembler import Function, Vector
from zoospore._graph.sizes.expressions import Size


@dataclass(frozen=True)
class Index:
    """A 64-bit integer in a register. Division is for numbers that are not negative."""

    code: Function
    name: str

    def __str__(self) -> str:
        return self.name

    def _binary(self, instruction: str, other: Index | int) -> Index:
        return Index(self.code, self.code.integer(instruction, self.name, self.code.text(other)))

    def __add__(self, other: Index | int) -> Index:
        return self._binary("add", other)

    def __sub__(self, other: Index | int) -> Index:
        return self._binary("sub", other)

    def __mul__(self, other: Index | int) -> Index:
        return self._binary("mul", other)

    def __floordiv__(self, other: Index | int) -> Index:
        return self._binary("udiv", other)

    def __mod__(self, other: Index | int) -> Index:
        return self._binary("urem", other)

    def __lt__(self, other: Index | int) -> str:
        return self._binary("icmp slt", other).name

    def __gt__(self, other: Index | int) -> str:
        return self._binary("icmp sgt", other).name

    def at_most(self, other: Index | int) -> Index:
        return self.unless(self > other, other)

    def at_least(self, other: Index | int) -> Index:
        return self.unless(self < other, other)

    def unless(self, condition: str, other: Index | int) -> Index:
        return Index(
            self.code, self.code.assign(f"select i1 {condition}, i64 {self.code.text(other)}, i64 {self}")
        )

    def rounded_down(self, multiple: int) -> Index:
        return self // multiple * multiple

    def rounded_up(self, multiple: int) -> Index:
        return (self + (multiple - 1)).rounded_down(multiple)

    def vector(self, dtype: torch.dtype, width: int) -> Vector:
        """The same number in every lane."""
        lane = Vector(self.code, self.code.assign(f"bitcast i64 {self} to <1 x i64>"), torch.int64, 1)
        return lane.to(dtype).broadcast(width)

    def counting(self, dtype: torch.dtype, width: int) -> Vector:
        """This number and those after it."""
        lanes = ", ".join(f"i{8 * dtype.itemsize} {lane}" for lane in range(width))
        return self.vector(dtype, width) + Vector(self.code, f"<{lanes}>", dtype, width)


def setting(code: Function, number: int) -> Index:
    """A number that is read at run time, so that other sizes share the machine code."""
    return Index(code, f"{code.setting(number)}")


@contextmanager
def each(code: Function, start: Index | int, stop: Index | int, step: int = 1) -> Iterator[Index]:
    with code.loop(code.text(start), code.text(stop), step) as name:
        yield Index(code, name)


class Counter:
    """A variable that holds an Index."""

    def __init__(self, start: Index) -> None:
        self._code, self._place = start.code, start.code.variable(start.vector(torch.int64, 1))

    def get(self) -> Index:
        lane = self._code.get(self._place, torch.int64, 1)
        return Index(self._code, self._code.assign(f"bitcast {lane} to i64"))

    def set(self, value: Index) -> None:
        self._code.set(self._place, value.vector(torch.int64, 1))


@dataclass(frozen=True)
class Matrix:
    """Elements in memory. The steps are in bytes, and may be settings."""

    code: Function
    address: str
    row_step: int
    column_step: int
    dtype: torch.dtype = torch.float32

    @classmethod
    def scratch(cls, code: Function, rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Matrix:
        """On the stack, and zero at first: what lies past a block's edge must be cheap to compute on."""
        size = rows * columns * dtype.itemsize
        code.clear(address := code.scratch(size), size)
        return cls(code, address, columns * dtype.itemsize, dtype.itemsize, dtype)

    def at(self, row: Index | int, column: Index | int = 0) -> Matrix:
        """The part from this corner on."""
        address = self.address
        for index, step in ((row, self.row_step), (column, self.column_step)):
            address = self.code.address(address, index.name if isinstance(index, Index) else index, step)
        return Matrix(self.code, address, self.row_step, self.column_step, self.dtype)

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.code, self.address, self.column_step, self.row_step, self.dtype)

    def load(self, width: int) -> Vector:
        """The start of the first row."""
        return self.code.load(self.address, self.dtype, width, self.column_step)

    def repeated(self, width: int) -> Vector:
        """The first element in every lane."""
        return self.code.load(self.address, self.dtype, width, 0)

    def store(self, value: Vector) -> None:
        self.code.store(self.address, value.to(self.dtype), self.column_step)


def along(code: Function, count: Index | int, lanes: int, body: Callable[[Index | int, int], None]) -> None:
    """Calls `body(position, width)` so that it covers `count` elements and not one more."""
    count = setting(code, count) if isinstance(count, Size) else count
    whole = count.rounded_down(lanes) if isinstance(count, Index) else count - count % lanes
    with each(code, 0, whole, lanes) as position:
        body(position, lanes)
    if isinstance(count, Index):
        with each(code, whole, count) as position:
            body(position, 1)
    elif count % lanes:
        body(whole, count % lanes)


def copy_block(source: Matrix, target: Matrix, rows: Index, columns: Index | int, lanes: int) -> None:
    """Converts to the target's dtype on the way."""

    def copy(column: Index | int, width: int) -> None:
        target.at(row, column).store(source.at(row, column).load(width))

    with each(source.code, 0, rows) as row:
        along(source.code, columns, lanes, copy)


def transpose_block(source: Matrix, target: Matrix, rows: Index, columns: int, lanes: int) -> None:
    """`target` is of float32, and has room for a multiple of `lanes` rows of the source."""
    code, last = source.code, rows - 1
    by_fours = columns - columns % 4 if source.column_step == source.dtype.itemsize else 0
    with each(code, 0, rows, lanes) as first:
        lines = [source.at((first + lane).at_most(last)) for lane in range(lanes)]
        with each(code, 0, by_fours, 4) as column:
            addresses = [line.at(0, column).address for line in lines]
            for extra, vector in enumerate(code.load_across(addresses, source.dtype)):
                target.at(column + extra, first).store(vector)
    if by_fours < columns:
        rest = source.at(0, by_fours), target.at(by_fours).transposed
        copy_block(*rest, rows, columns - by_fours, 1)
