"""Triton kernels that hold a block of scores at a time, for attention with masks, a band or dropout.

A program keeps a block of queries and goes over the keys that its band reaches. For the gradients of the keys
and values it keeps a block of keys and goes over the queries, so nothing is added atomically and results
repeat. Dropout's bits cost more than the rest of a score, so a kernel of their own draws them once, 32 to a
word.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from zoospore._core.composites.attention import UNLIMITED, Settings
from zoospore._core.threefry import threshold
from zoospore._graph.backends.cuda import primitives
from zoospore._graph.backends.cuda.kernel import Numbers, power_above, source_of
from zoospore._graph.backends.cuda.launch import Launch
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.ir.loops import ceiling
from zoospore._graph.sizes.assumptions import pinned
from zoospore._graph.sizes.expressions import highest, is_surely, maximum, minimum

WORD = 32
#: Blocks of deeper heads would not fit the registers.
DEEPEST = 128
#: The least side of a product.
_LEAST = 16
_MASKS = "bias", "hidden"
_OPERANDS = "q", "k", "v", *_MASKS, "key", "kept"
_MINUS_INFINITY = 'float("-inf")'


class _Axis(NamedTuple):
    """A vector of positions along one axis of a tensor, and the test of those that exist."""

    positions: str
    test: str | None

    def across(self, subscript: str) -> "_Axis":
        return _Axis(self.positions + subscript, self.test and self.test + subscript)


def _block(down: _Axis, along: _Axis) -> tuple[_Axis, _Axis]:
    return down.across("[:, None]"), along.across("[None, :]")


def _reach_in_head(kind: TensorType) -> int:
    return sum((size - 1) * step for size, step in zip(kind.shape[2:], kind.strides[2:], strict=True))


class _Generator:
    """`names` are those of the node's arguments and then its results."""

    def __init__(self, node: Node, names: Sequence[str]) -> None:
        named = zip(names, (*node.args, *node.outputs), strict=True)
        self.kinds: dict[str, TensorType] = {name: value.type for name, value in named if value}
        self.settings, self.number = Settings(**node.kwargs), Numbers()
        self.lines, self.indent = list[str](), 0
        self.batch, self.heads, self.queries, depth = self.kinds["q"].shape
        _, self.key_heads, self.keys, value_depth = self.kinds["v"].shape
        self.depth, self.value_depth = pinned((depth, value_depth))
        self.half = primitives.type_name(self.kinds["q"].dtype)
        self.is_deep = max(self.depth, self.value_depth) > DEEPEST // 2
        self.gain = 1 / (1 - self.settings.dropout) if "kept" in self.kinds else 1.0
        self.widened = ".to(tl.int64)" * any(_reach_in_head(kind) >= 2**30 for kind in self.kinds.values())
        self.before, self.after = (
            self.number(maximum(minimum(reach, self.queries + self.keys), -self.queries - self.keys))
            if reach < UNLIMITED
            else None
            for reach in (self.settings.before, self.settings.after)
        )
        self.features, self.value_features = (
            self.axis(name, "0", max(power_above(depth), _LEAST), depth)
            for name, depth in (("features", self.depth), ("value_features", self.value_depth))
        )

    def add(self, *lines: str) -> None:
        self.lines += ["    " * self.indent + line for line in lines]

    def loop(self, header: str) -> None:
        self.add(header)
        self.indent += 1

    def axis(self, name: str, start: str, count: int, size: int) -> _Axis:
        self.add(f"{name} = ({start} + tl.arange(0, {count})){self.widened}")
        if type(size) is int and size % count == 0:
            return _Axis(name, None)
        self.add(f"has_{name} = {name} < {self.number(size)}")
        return _Axis(name, f"has_{name}")

    def place(self, name: str, *axes: _Axis) -> tuple[str, str]:
        """Addresses in the present head, and the test of those that exist. A broadcast mask is read once."""
        head = "key_head" if name in ("k", "v", "of_k", "of_v") else "head"
        kind, positions = self.kinds[name], [_Axis("sample", None), _Axis(head, None), *axes]
        steps = zip(positions, kind.strides, strict=True)
        moving = [(axis, step) for axis, step in steps if not (name in _MASKS and is_surely(step, 0))]
        terms = [f"{axis.positions} * {self.number(step)}" for axis, step in moving]
        return " + ".join([name, *terms]), " & ".join(axis.test for axis, _ in moving if axis.test)

    def load(self, name: str, *axes: _Axis) -> str:
        address, test = self.place(name, *axes)
        return f"tl.load({address}, {test}, 0)" if test else f"tl.load({address})"

    def store(self, name: str, value: str, *axes: _Axis) -> None:
        address, test = self.place(name, *axes)
        self.add(f"tl.store({address}, {value}, {test or None})")

    def begin(self, size: int, count: int, by_key: bool = False) -> int:
        """Sets the sample, the head and the `first` position of a program, and counts the programs."""
        blocks, heads = ceiling(size, count), self.key_heads if by_key else self.heads
        n, h = self.number(blocks), self.number(heads)
        self.add(
            "program = tl.program_id(0)",
            # Under a causal mask these have the most work, so they start first.
            f"first = program % {n} * {count}" if by_key else f"first = ({n} - 1 - program % {n}) * {count}",
            f"sample = (program // {n} // {h}).to(tl.int64)",
            f"{'key_head' if by_key else 'head'} = (program // {n} % {h}).to(tl.int64)",
        )
        if not by_key:
            self.add(f"key_head = head // {self.number(self.heads // self.key_heads)}")
        return self.batch * heads * blocks

    def sweep(self, held: int, step: int, size: int, back: str | None, ahead: str | None) -> None:
        """A loop of `start` over the blocks that the band lets the held positions reach."""
        least = "0" if back is None else f"tl.maximum(first - {back}, 0) // {step} * {step}"
        stop = (
            self.number(size)
            if ahead is None
            else f"tl.minimum(first + {held} + {ahead}, {self.number(size)})"
        )
        self.loop(f"for start in range({least}, {stop}, {step}):")

    def scores(self, product: str, row: _Axis, column: _Axis) -> None:
        """Sets `scores`, in the order of the reference."""
        fill = self.settings.fill
        self.add(f"scores = {product} * {primitives.literal(self.settings.scale, torch.float32)}")
        if "hidden" in self.kinds:
            self.add(f"is_hidden = {self.load('hidden', row, column)} != 0")
            self.add(*["scores = tl.where(is_hidden, 0.0, scores)"] * (fill is None))
        if "bias" in self.kinds:
            self.add(f"scores += {self.load('bias', row, column)}.to(tl.float32)")
        if "hidden" in self.kinds and fill is not None:
            self.add(f"scores = tl.where(is_hidden, {primitives.literal(fill, torch.float32)}, scores)")
        distance = f"{column.positions} - {row.positions}"
        tests = [column.test, self.before and f"({distance} >= -({self.before}))"]
        tests += [self.after and f"({distance} <= {self.after})"]
        if any(tests):
            self.add(f"scores = tl.where({' & '.join(filter(None, tests))}, scores, {_MINUS_INFINITY})")

    def dropped(self, x: str, row: _Axis, column: _Axis, start: str, count: int) -> str:
        """`x` with zeros where dropout says so. Its keys are `count` from `start`, which begins a word."""
        if "kept" not in self.kinds:
            return x
        last = self.number(ceiling(self.keys, WORD) - 1)
        for at in range(count // WORD):
            word = self.load("kept", _Axis(f"tl.minimum({start} // {WORD} + {at}, {last})", None), row)
            is_later = f"{column.positions} >= {start} + {at * WORD}"
            self.add(f"word = tl.where({is_later}, {word}, word)" if at else f"word = {word}")
        self.add(f"is_kept = (word >> ({column.positions} & {WORD - 1}).to(tl.int32)) & 1 != 0")
        return f"tl.where(is_kept, {x}, 0.0)"

    def read_statistics(self, row: _Axis) -> None:
        for name, tensor, at in (
            ("peak", "statistics", 0),
            ("inverse", "statistics", 1),
            ("mean", "delta", 0),
        ):
            self.add(f"{name} = {self.load(tensor, row, _Axis(str(at), None))}")

    def slopes(self, product: str, row: _Axis, column: _Axis, start: str, count: int) -> None:
        """Sets `weights`, and `slopes` to the gradient of the scaled products."""
        self.add("weights = tl.exp(scores - peak) * inverse")
        of_weights = self.dropped(f"{product} * {self.gain}", row, column, start, count)
        self.add(f"slopes = weights * ({of_weights} - mean)")
        if "hidden" in self.kinds:
            self.add("slopes = tl.where(is_hidden, 0.0, slopes)")

    def zeros(self, name: str, count: int, depth: int) -> None:
        self.add(f"{name} = tl.zeros([{count}, {max(power_above(depth), _LEAST)}], tl.float32)")

    def finish(self, programs: int, warps: int) -> Launch:
        source = source_of([*self.kinds, *self.number.names.values()], self.lines)
        # Each stage holds a block of every operand in shared memory, of which some GPUs have 99 KiB.
        stages = 2 if self.is_deep or "bias" in self.kinds else 3
        return Launch(source, [*self.number.names], programs, warps, stages)


def _few(count: int, most: int) -> int:
    return most if highest(count) >= most else max(power_above(int(highest(count))), _LEAST)


def forward(node: Node) -> Launch:
    """The softmax's largest score and denominator are kept up to date from block to block."""
    code = _Generator(node, [*_OPERANDS, "out", "statistics"])
    held, step = _few(code.queries, 64), 64
    programs = code.begin(code.queries, held)
    rows = code.axis("rows", "first", held, code.queries)
    code.add(f"queries = {code.load('q', *_block(rows, code.features))}")
    code.add(
        f"peak = tl.full([{held}], {_MINUS_INFINITY}, tl.float32)", f"total = tl.zeros([{held}], tl.float32)"
    )
    code.zeros("sums", held, code.value_depth)
    code.sweep(held, step, code.keys, code.before, code.after)
    columns = code.axis("columns", "start", step, code.keys)
    row, column = _block(rows, columns)
    code.add(f"keys = {code.load('k', *_block(columns, code.features))}")
    code.scores("tl.dot(queries, tl.trans(keys))", row, column)
    code.add(
        "higher = tl.maximum(peak, tl.max(scores, 1))",
        f"shift = tl.where(higher == {_MINUS_INFINITY}, 0.0, higher)",
        "weights = tl.exp(scores - shift[:, None])",
        "decay = tl.exp(peak - shift)",
        "total = total * decay + tl.sum(weights, 1)",
        "peak = higher",
        f"values = {code.load('v', *_block(columns, code.value_features))}",
    )
    weights = code.dropped("weights", row, column, "start", step)
    code.add(f"sums = tl.dot({weights}.to({code.half}), values, sums * decay[:, None])")
    code.indent = 0
    of_empty = "0.0" if code.settings.empty_is_zero else 'float("nan")'
    code.add(f"inverse = tl.where(total == 0, {of_empty}, 1 / total)")
    code.store("out", f"sums * (inverse * {code.gain})[:, None]", *_block(rows, code.value_features))
    code.store("statistics", f"tl.where(peak == {_MINUS_INFINITY}, 0.0, peak)", rows, _Axis("0", None))
    code.store("statistics", "inverse", rows, _Axis("1", None))
    return code.finish(programs, 4)


def of_queries(node: Node) -> Launch:
    code = _Generator(node, ["cotangent", "statistics", "delta", *_OPERANDS, "of_q"])
    held, step = _few(code.queries, 64), 32 if code.is_deep else 64
    programs = code.begin(code.queries, held)
    rows = code.axis("rows", "first", held, code.queries)
    code.add(f"queries = {code.load('q', *_block(rows, code.features))}")
    code.add(f"of_out = {code.load('cotangent', *_block(rows, code.value_features))}")
    code.read_statistics(rows.across("[:, None]"))
    code.zeros("sums", held, code.depth)
    code.sweep(held, step, code.keys, code.before, code.after)
    columns = code.axis("columns", "start", step, code.keys)
    row, column = _block(rows, columns)
    code.add(f"keys = {code.load('k', *_block(columns, code.features))}")
    code.add(f"values = {code.load('v', *_block(columns, code.value_features))}")
    code.scores("tl.dot(queries, tl.trans(keys))", row, column)
    code.slopes("tl.dot(of_out, tl.trans(values))", row, column, "start", step)
    code.add(f"sums = tl.dot(slopes.to({code.half}), keys, sums)")
    code.indent = 0
    scale = primitives.literal(code.settings.scale, torch.float32)
    code.store("of_q", f"sums * {scale}", *_block(rows, code.features))
    return code.finish(programs, 4)


def of_keys(node: Node) -> Launch:
    """Its blocks of scores have a row for each key. A query beyond the last gets no weight."""
    code = _Generator(node, ["cotangent", "statistics", "delta", *_OPERANDS, "of_k", "of_v"])
    held, step, group = 64, 32, code.number(code.heads // code.key_heads)
    programs = code.begin(code.keys, held, by_key=True)
    columns = code.axis("columns", "first", held, code.keys)
    code.add(f"keys = {code.load('k', *_block(columns, code.features))}")
    code.add(f"values = {code.load('v', *_block(columns, code.value_features))}")
    code.zeros("of_keys", held, code.depth)
    code.zeros("of_values", held, code.value_depth)
    code.loop(f"for member in range(0, {group}):")
    code.add(f"head = key_head * {group} + member")
    code.sweep(held, step, code.queries, code.after, code.before)
    rows = code.axis("rows", "start", step, code.queries)
    column, row = _block(columns, rows)
    code.add(f"queries = {code.load('q', *_block(rows, code.features))}")
    code.add(f"of_out = {code.load('cotangent', *_block(rows, code.value_features))}")
    code.read_statistics(row)
    code.scores("tl.dot(keys, tl.trans(queries))", row, column)
    code.add(*[f"scores = tl.where({row.test}, scores, {_MINUS_INFINITY})"] * bool(row.test))
    code.slopes("tl.dot(values, tl.trans(of_out))", row, column, "first", held)
    weights = "tl.where(is_kept, weights, 0.0)" if "kept" in code.kinds else "weights"
    code.add(f"of_values = tl.dot({weights}.to({code.half}), of_out, of_values)")
    code.add(f"of_keys = tl.dot(slopes.to({code.half}), queries, of_keys)")
    code.indent = 0
    scale = primitives.literal(code.settings.scale, torch.float32)
    code.store("of_k", f"of_keys * {scale}", *_block(columns, code.features))
    code.store("of_v", f"of_values * {code.gain}", *_block(columns, code.value_features))
    return code.finish(programs, 4)


def kept_bits(node: Node) -> Launch:
    """A thread makes one word. The scores' positions are those of eager mode's draw."""
    *_, queries, keys = shape = node.kwargs["shape"]
    count, number, block = node.outputs[0].type.numel, Numbers(), 256
    widened = ".to(tl.int64)" * bool(math.prod(shape) >= 2**30)
    rows, words = number(queries), number(ceiling(keys, WORD))
    lines = [
        f"x = tl.program_id(0){widened} * {block} + tl.arange(0, {block})",
        f"row = x // {rows} // {words} * {rows} + x % {rows}",
        f"first = row * {number(keys)} + x // {rows} % {words} * {WORD}",
        "cipher_key = tl.load(key + x * 0)",
        f"word = tl.zeros([{block}], tl.int32)",
        f"for bit in range(0, {WORD}):",
        f"    is_kept = threefry(cipher_key, first + bit) >= {threshold(node.kwargs['dropout'])}",
        "    word |= is_kept.to(tl.int32) << bit",
        f"tl.store(kept + x, word, x < {number(count)})",
    ]
    source = source_of(["key", "kept", *number.names.values()], lines)
    return Launch(source, [*number.names], ceiling(count, block), 4)
