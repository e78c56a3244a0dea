"""Writes a model in ONNX's standard operators. Importing this needs the `onnx` package."""

import math
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper

from zoospore._core.conversion import to_numpy
from zoospore._exchange.model import Model
from zoospore._exchange.translation import translate
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.writer import Ints, Region, Sizes, Term, Window, Writer

_OPSET, _IR_VERSION = 18, 8
_END = 2**63 - 1
_POINTWISE = {
    name: name.title().replace("_", "")
    for name in """
    abs acos acosh add and asin asinh atan atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos cosh
    div erf exp floor log mul neg not or pow reciprocal relu round sigmoid sign sin sinh sqrt sub tan tanh
    where
    """.split()  # noqa: SIM905
} | {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
    "maximum": "Max",
    "minimum": "Min",
}
_REDUCTIONS = {None: "none", "Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def _element(dtype: torch.dtype) -> int:
    return int(helper.np_dtype_to_tensor_dtype(to_numpy(torch.empty(0, dtype=dtype)).dtype))


def _moving(window: Window) -> dict[str, Any]:
    pads = [*window.before, *window.after]
    return {"kernel_shape": window.size, "strides": window.stride, "pads": pads, "dilations": window.dilation}


class OnnxWriter(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.weights: dict[str, torch.Tensor] = {}
        self.constants: dict[str, torch.Tensor] = {}
        #: The names that nodes read, in regions too.
        self.read: set[str] = set()
        #: Those of the inputs' open sizes.
        self.names: dict[int, str] = {}

    def declared(self, name: str, dtype: torch.dtype, shape: Sizes) -> onnx.ValueInfoProto:
        sizes = [size if type(size) is int else self.names.get(size) for size in shape]
        return helper.make_tensor_value_info(name, _element(dtype), sizes)

    def _nodes(
        self, operator: str, operands: Sequence[Term | None], dtypes: Any, **attributes: Any
    ) -> list[Term]:
        results = [Term(self, self.fresh(operator), dtype) for dtype in dtypes]
        names = [term.name if term else "" for term in operands]
        self.read.update(names)
        outputs = [term.name for term in results]
        self.nodes.append(helper.make_node(operator, names, outputs, outputs[0], **attributes))
        return results

    def _node(
        self, operator: str, x: Term, *others: Term | None, dtype: Any = None, **attributes: Any
    ) -> Term:
        return self._nodes(operator, [x, *others], [dtype or x.dtype], **attributes)[0]

    def _sizes(self, sizes: Sizes) -> Term:
        if all(isinstance(size, int) for size in sizes):
            return self.constant(torch.tensor(sizes, dtype=torch.int64))
        parts = [self._sizes([s]) if isinstance(s, int) else self.unsqueeze(self.number(s), 0) for s in sizes]
        return self.concatenate(parts, 0)

    def output(self, term: Term, name: str) -> Any:
        """Gives a term the name of an output, and declares that."""
        self._node("Identity", term)
        self.nodes[-1].output[0] = name
        return self.declared(name, term.dtype, term.shape)

    def input(self, name: str, kind: TensorType) -> Term:
        term = Term(self, name, kind.dtype)
        self.inputs.append(self.declared(name, kind.dtype, kind.shape))
        return term

    def length(self, x: Term, axis: int) -> Term:
        return self.take(self._node("Shape", x, dtype=torch.int64), self.term(axis, torch.int64), 0)

    def weight(self, name: str, values: torch.Tensor) -> Term:
        self.weights[name] = values
        return Term(self, name, values.dtype)

    def constant(self, values: torch.Tensor) -> Term:
        name = self.fresh("constant")
        self.constants[name] = values
        return Term(self, name, values.dtype)

    def on_numbers(self, function: str, *operands: Term | int) -> Term:
        return self.pointwise(function, [self.term(each, torch.int64) for each in operands], torch.int64)

    def as_tensor(self, number: Term) -> Term:
        return number

    def as_number(self, x: Term) -> Term:
        return x

    def _remainder(self, a: Term, b: Term) -> Term:
        """With the sign of the divisor, which `Mod` offers for integers alone."""
        if not a.dtype.is_floating_point:
            return self._node("Mod", a, b)
        rest = self._node("Mod", a, b, fmod=1)
        return self.where((rest.apply("sign") * b).apply("lt", 0), rest + b, rest, a.dtype)

    def _floor_divide(self, a: Term, b: Term) -> Term:
        if not a.dtype.is_floating_point:
            whole = a / b
            return whole - (a - whole * b).apply("eq", self._remainder(a, b)).apply("not")
        rest = self._node("Mod", a, b, fmod=1)
        whole = ((a - rest) / b).apply("round") - (rest.apply("sign") * b).apply("lt", 0)
        return self.where(b.apply("eq", 0), a / b, whole, a.dtype)

    def pointwise(self, function: str, operands: Sequence[Term], dtype: torch.dtype) -> Term:
        if function == "remainder":
            return self._remainder(*operands)
        if function == "floor_divide":
            return self._floor_divide(*operands)
        if function == "fmod":
            a, b = operands
            # ONNX Runtime would take integers through floats.
            return self._node("Mod", a, b, fmod=1) if dtype.is_floating_point else a - a / b * b
        if function not in _POINTWISE:
            raise Unsupported("the format has no such function")
        return self._node(_POINTWISE[function], *operands, dtype=dtype)

    def cast(self, x: Term, dtype: torch.dtype) -> Term:
        return self._node("Cast", x, to=_element(dtype), dtype=dtype)

    def count(self, stop: int) -> Term:
        return self._node("Range", *(self.term(bound, torch.int64) for bound in (0, stop, 1)))

    def reshape(self, x: Term, shape: Sizes) -> Term:
        return self._node("Reshape", x, self._sizes(shape), allowzero=int(-1 not in shape))

    def unsqueeze(self, x: Term, axis: int) -> Term:
        return self._node("Unsqueeze", x, self._sizes([axis]))

    def expand(self, x: Term, shape: Sizes) -> Term:
        return self._node("Expand", x, self._sizes(shape))

    def tile(self, x: Term, repeats: Sizes) -> Term:
        return self._node("Tile", x, self._sizes(repeats))

    def permute(self, x: Term, order: Ints) -> Term:
        return self._node("Transpose", x, perm=order)

    def slice(self, x: Term, axis: int, start: int, stop: int | None, step: int = 1) -> Term:
        bounds = start, _END if stop is None else stop, axis, step
        return self._node("Slice", x, *(self._sizes([bound]) for bound in bounds))

    def flip(self, x: Term, axis: int) -> Term:
        return self.slice(x, axis, -1, -_END, -1)

    def concatenate(self, parts: Sequence[Term], axis: int) -> Term:
        return self._node("Concat", *parts, axis=axis)

    def pad(self, x: Term, before: Sizes, after: Sizes, value: float) -> Term:
        return self._node("Pad", x, self._sizes([*before, *after]), self.term(value, x.dtype))

    def take(self, x: Term, indices: Term, axis: int) -> Term:
        return self._node("Gather", x, indices, axis=axis)

    def take_along(self, x: Term, indices: Term, axis: int) -> Term:
        return self._node("GatherElements", x, indices, axis=axis)

    def put(self, x: Term, indices: Term, rows: Term, adds: bool) -> Term:
        return self._node(
            "ScatterND", x, self.unsqueeze(indices, 1), rows, reduction="add" if adds else "none"
        )

    def put_along(self, x: Term, indices: Term, new: Term, axis: int, how: str | None) -> Term:
        found = self._node("ScatterElements", x, indices, new, axis=axis, reduction=_REDUCTIONS[how])
        if how not in ("Max", "Min") or not x.dtype.is_floating_point:
            return found
        nans = self.put_along(self._nans(x), indices, self._nans(new), axis, "Max")
        return self.where(nans.apply("eq", 1), math.nan, found, x.dtype)

    def nonzero(self, mask: Term) -> Term:
        return self.permute(self._node("NonZero", mask, dtype=torch.int64), [1, 0])

    def order(self, x: Term, axis: int, descending: bool, count: int | None = None) -> Term:
        operands = [x, self._sizes([x.shape[axis] if count is None else count])]
        return self._nodes("TopK", operands, [x.dtype, torch.int64], axis=axis, largest=int(descending))[1]

    def _nans(self, x: Term) -> Term:
        """Marked with ones. ONNX does not say that an extreme keeps NaN, and runtimes lose it."""
        return x.apply("eq", x).apply("not").to(torch.int32)

    def reduce(self, how: str, x: Term, axes: Ints, keep: bool) -> Term:
        found = self._node(f"Reduce{how}", x, self._sizes(axes), keepdims=int(keep))
        if how not in ("Max", "Min") or not x.dtype.is_floating_point:
            return found
        return self.where(
            self.reduce("Max", self._nans(x), axes, keep).apply("eq", 1), math.nan, found, x.dtype
        )

    def position_of(self, extreme: str, x: Term, axis: int) -> Term:
        found = self._node(f"Arg{extreme}", x, axis=axis, keepdims=0, dtype=torch.int64)
        if not x.dtype.is_floating_point:
            return found
        nans = self._nans(x)
        has_nan = self.reduce("Max", nans, [axis], False).apply("eq", 1)
        return self.where(has_nan, self.position_of("Max", nans, axis), found, torch.int64)

    def cumulative_sum(self, x: Term, axis: int) -> Term:
        return self._node("CumSum", x, self.term(axis, torch.int64))

    def softmax(self, x: Term, axis: int, logarithm: bool) -> Term:
        return self._node("LogSoftmax" if logarithm else "Softmax", x, axis=axis)

    def matmul(self, a: Term, b: Term) -> Term:
        return self._node("MatMul", a, b)

    def convolve(self, x: Term, weight: Term, bias: Term | None, window: Window, groups: int) -> Term:
        return self._node("Conv", x, weight, *([bias] if bias else []), group=groups, **_moving(window))

    def convolve_transposed(
        self, x: Term, weight: Term, window: Window, groups: int, extra: Ints, shape: Sizes
    ) -> Term:
        return self._node("ConvTranspose", x, weight, group=groups, output_padding=extra, **_moving(window))

    def max_pool(self, x: Term, window: Window) -> Term:
        if any(pad >= size for pad, size in zip(window.after, window.size, strict=True)):
            raise Unsupported("ONNX Runtime takes no padding as wide as the window")
        found = self._node("MaxPool", x, **_moving(window))
        if not x.dtype.is_floating_point:
            return found
        # Runtimes skip NaN, and start from the least finite number. So 0 marks -inf, and 2 marks NaN.
        marks = self.where(x.apply("eq", x), x.apply("gt", -math.inf), 2, x.dtype)
        mark = self._node("MaxPool", marks, **_moving(window))
        return self.where(
            mark.apply("eq", 1), found, self.where(mark.apply("eq", 0), -math.inf, math.nan, x.dtype), x.dtype
        )

    def average_pool(self, x: Term, size: Ints, stride: Ints) -> Term:
        return self._node("AveragePool", x, kernel_shape=size, strides=stride)

    def batch_norm(
        self, x: Term, scale: Term, shift: Term, mean: Term, variance: Term, epsilon: float
    ) -> Term:
        return self._node("BatchNormalization", x, scale, shift, mean, variance, epsilon=float(epsilon))

    def layer_norm(self, x: Term, scale: Term, shift: Term, axis: int, epsilon: float) -> Term:
        return self._node("LayerNormalization", x, scale, shift, axis=axis, epsilon=float(epsilon))

    def _subgraph(self, region: Region, *unused: Any) -> tuple[Any, list[torch.dtype]]:
        """The region and the dtypes of its results. What is bound it reads from the graphs around it."""
        outer, self.nodes = self.nodes, []
        inputs = [Term(self, self.fresh("input"), kind.dtype, kind.shape) for kind in region.inputs]
        with self.scope():
            results = region.write(inputs)
        outputs = [self.output(term, self.fresh("output")) for term in results]
        declared = [*unused, *(self.declared(term.name, term.dtype, term.shape) for term in inputs)]
        graph, self.nodes = helper.make_graph(self.nodes, self.fresh("region"), declared, outputs), outer
        return graph, [term.dtype for term in results]

    def branch(self, test: Term, yes: Region, no: Region) -> list[Term]:
        (first, dtypes), (second, _) = self._subgraph(yes), self._subgraph(no)
        return self._nodes("If", [test], dtypes, then_branch=first, else_branch=second)

    def loop(self, carries: Sequence[Term], body: Region) -> list[Term]:
        graph, dtypes = self._subgraph(body, self.declared(self.fresh("round"), torch.int64, ()))
        return [self.term(False, torch.bool), *self._nodes("Loop", [None, *carries], dtypes[1:], body=graph)]

    def scan(
        self, carries: Sequence[Term], stacks: Sequence[Term], body: Region, reverse: bool
    ) -> list[Term]:
        graph, dtypes = self._subgraph(body)
        counts = {"scan_input_directions": len(stacks), "scan_output_directions": len(dtypes) - len(carries)}
        directions = {name: [int(reverse)] * count for name, count in counts.items() if count}
        return self._nodes(
            "Scan", [*carries, *stacks], dtypes, body=graph, num_scan_inputs=len(stacks), **directions
        )


def to_onnx(
    model: Model, input_names: Sequence[str], output_names: Sequence[str], stored: bool, as_inputs: bool
) -> Any:
    """The checked `ModelProto`. Parameters are `stored` in it, are inputs of it, or both."""
    writer = OnnxWriter()
    writer.names = model.names
    results = translate(model, writer, input_names, reserved=output_names)
    outputs = [writer.output(term, name) for term, name in zip(results, output_names, strict=True)]
    weights, constants = (
        {name: values for name, values in group.items() if name in writer.read}
        for group in (writer.weights, writer.constants)
    )
    declared = [writer.declared(name, values.dtype, values.shape) for name, values in weights.items()]
    graph = helper.make_graph(writer.nodes, "graph", [*writer.inputs, *declared], outputs)
    proto = helper.make_model(
        graph,
        producer_name="zoospore",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    proto.graph.initializer.extend(
        numpy_helper.from_array(to_numpy(v), name) for name, v in constants.items()
    )
    # Checked while the weights are mere inputs: the checker copies the model, and takes 2 GiB at most.
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Unsupported(f"ONNX does not allow an operator with these types: {error}") from None
    if stored:
        for name, values in weights.items():
            proto.graph.initializer.add().CopyFrom(numpy_helper.from_array(to_numpy(values), name))
        if not as_inputs:
            del proto.graph.input[len(writer.inputs) :]
    return proto
