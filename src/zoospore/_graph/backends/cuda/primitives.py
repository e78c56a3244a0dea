"""Each primitive as a Triton expression. They round, and treat NaN and signed zeros, as the library does."""

from collections.abc import Sequence
from typing import Self

import torch

from zoospore._core.threefry import encrypt
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node


class _Word:
    """A uint32 in a function that is being written."""

    def __init__(self, lines: list[str], expression: str) -> None:
        self._lines, self._name = lines, f"w{len(lines)}"
        lines.append(f"{self} = {expression}")

    def __str__(self) -> str:
        return self._name

    def __add__(self, other: Self | int) -> Self:
        return type(self)(self._lines, f"{self} + {other}")

    def __xor__(self, other: Self | int) -> Self:
        return type(self)(self._lines, f"{self} ^ {other}")

    def rotated(self, bits: int) -> Self:
        return type(self)(self._lines, f"({self} << {bits}) | ({self} >> {32 - bits})")


def _threefry_source() -> str:
    lines = ["def threefry(key, position):"]
    key, position = (
        (_Word(lines, f"{x}.to(tl.uint32)"), _Word(lines, f"({x}.to(tl.int64) >> 32).to(tl.uint32)"))
        for x in ("key", "position")
    )
    bits = encrypt(key, position, _Word.rotated)
    return "\n@triton.jit\n" + "\n    ".join([*lines, f"return {bits}.to(tl.int32)\n"])


THREEFRY = _threefry_source()
#: What the expressions below call. Triton's own maximum and minimum drop NaN.
PRELUDE = f"""{THREEFRY}
@triton.jit
def maximum(a, b):
    return tl.where((a > b) | (a != a), a, b)

@triton.jit
def minimum(a, b):
    return tl.where((a < b) | (a != a), a, b)
"""
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_SYMBOLS |= {"div": "/", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FORMS = {
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _SYMBOLS.items()},
    **{name: f"libdevice.{name}({{0}})" for name in ("exp", "log", "tanh", "erf", "sin", "cos", "trunc")},
    **{name: f"tl.{name}({{0}})" for name in ("abs", "sqrt", "floor", "ceil")},
    "copy": "{0}",
    "place": "{0}",
    "sigmoid": "tl.div_rn(tl.full([1, 1], 1, tl.float32), 1 + libdevice.exp(-{0}))",
    "neg": "-{0}",
    "bitwise_not": "~{0}",
    "bitwise_right_shift": "{0} >> {1}",
    "round": "libdevice.rint({0})",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
    "where": "tl.where({0}, {1}, {2})",
    "threefry": "threefry({0}, {1} + {2})",
}
#: Triton negates by subtracting from zero, and divides and takes roots approximately in float32.
_FORMS_BY_DTYPE = {
    torch.bool: {"maximum": "{0} | {1}", "minimum": "{0} & {1}", "bitwise_not": "{0} == 0", "abs": "{0}"},
    torch.float32: {"neg": "{0} * -1.0", "div": "tl.div_rn({0}, {1})", "sqrt": "tl.sqrt_rn({0})"},
    torch.float64: {"neg": "{0} * -1.0"},
}
_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def type_name(dtype: torch.dtype) -> str:
    return "tl.int1" if dtype is torch.bool else str(dtype).replace("torch", "tl")


def literal(number: float, dtype: torch.dtype) -> str:
    """A float goes by its bits, which is exact for every one."""
    if not dtype.is_floating_point:
        return f"tl.full([1, 1], {int(number)}, {type_name(dtype)})"
    bits = torch.tensor(number, dtype=dtype, device="cpu").view(_BITS[dtype.itemsize])
    return f"{literal(bits.item(), bits.dtype)}.to({type_name(dtype)}, bitcast=True)"


def _cast(x: str, source: torch.dtype, target: torch.dtype) -> str:
    if torch.float32 not in (source, target) and (source in ops.HALVES or target in ops.HALVES):
        return _cast(_cast(x, source, torch.float32), torch.float32, target)
    if target is torch.bool:
        return f"({x} != 0)"
    if source.is_floating_point and not target.is_floating_point and target.itemsize < 4:
        x = f"{x}.to(tl.int64)"
    return f"{x}.to({type_name(target)})"


def combined(name: str, dtype: torch.dtype, operands: Sequence[str]) -> str:
    return _FORMS_BY_DTYPE.get(dtype, {}).get(name, _FORMS[name]).format(*operands)


def pointwise(node: Node, operands: Sequence[str]) -> str:
    dtype = node.args[-1].type.dtype
    if node.op is ops.CAST:
        return _cast(operands[0], dtype, node.kwargs["dtype"])
    return combined(str(node.op), dtype, operands)


def reduced(name: str, dtype: torch.dtype, x: str) -> str:
    """`x` reduced along its second axis, which stays."""
    if name == "sum":
        return f"tl.sum({x}, 1)[:, None].to({type_name(dtype)})"
    if dtype.is_floating_point:
        return f"tl.reduce({x}, 1, {ops.COMBINERS[name]})[:, None]"
    wide = f"{x}.to(tl.int32)" if dtype.itemsize < 4 else x
    return _cast(f"tl.{name[1:]}({wide}, 1)[:, None]", torch.int64, dtype)
