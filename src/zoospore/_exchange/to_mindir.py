"""Writes a model with those of MindSpore's primitives that all its devices run."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from zoospore._core import nested
from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import FROM_TORCH, Type
from zoospore._exchange.capture import Model
from zoospore._exchange.translation import translate
from zoospore._formats import mindir
from zoospore._formats.mindir import Call, Declared, Function, Program
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.sizes import Size, fixed
from zoospore._graph.rules.writer import Ints, Region, Sizes, Term, Window, Writer, known

#: The element-wise primitives whose names are not the function's with a capital.
_POINTWISE = {
    "acos": "ACos",
    "and": "LogicalAnd",
    "eq": "Equal",
    "floor_divide": "FloorDiv",
    "ge": "GreaterEqual",
    "gt": "Greater",
    "le": "LessEqual",
    "lt": "Less",
    "not": "LogicalNot",
    "or": "LogicalOr",
    "relu": "ReLU",
    "remainder": "FloorMod",
    "where": "Select",
}
_NCHW, _VALID, _LONGEST_RANGE = 0, 2, 1_000_000


def _dtype(dtype: torch.dtype) -> Type:
    if FROM_TORCH.get(dtype) not in mindir.TYPE_IDS:
        raise Unsupported(f"the format has no {FROM_TORCH.get(dtype, dtype)}")
    return FROM_TORCH[dtype]


def _array(values: torch.Tensor) -> NDArray[Any]:
    _dtype(values.dtype)
    return to_numpy(values)


def _planar(values: Ints, missing: int) -> tuple[int, ...]:
    """A setting for each spatial axis of an image; a sequence is an image of one row."""
    if len(values) > 2:
        raise Unsupported("it is covered for one and two spatial axes only")
    return (missing, *values)[-2:]


class _MindIR(Writer):
    def __init__(self) -> None:
        super().__init__()
        self.function = Function()
        self.program = Program({"graph": self.function})
        self._literals: dict[str, str] = {}

    def _operand(self, value: Any) -> str:
        """Numbers and tuples are operands too. Those that hold sizes or tensors are made by calls."""
        if isinstance(value, Term):
            return value.name
        if isinstance(value, Size):
            found, *others = self._factors(value)
            for factor in [*others, value.factor]:
                found = found if factor == 1 else self._call("ScalarMul", found, factor)
            return (self._call("ScalarAdd", found, value.offset) if value.offset else found).name
        if isinstance(value, list | tuple | range):
            value = tuple(value)
            if any(isinstance(item, Term | Size) for item in value):
                return self._call("MakeTuple", *value, attributes={}).name
        if (key := repr(value)) not in self._literals:
            self._literals[key] = self.fresh("value")
            self.program.constants[self._literals[key]] = value
        return self._literals[key]

    def _call(
        self, operator: str, *operands: Any, attributes: dict[str, Any] | None = None, dtype: Any = None
    ) -> Term:
        """The result has the dtype of the first operand, unless it is given."""
        names, result = tuple(map(self._operand, operands)), self.fresh(operator)
        self.function.calls.append(Call(result, operator, names, attributes))
        return Term(self, result, dtype or getattr(operands[0], "dtype", torch.int64))

    def _item(self, items: Term, index: int) -> Term:
        return self._call("TupleGetItem", items, index, attributes={})

    def nest(self, structure: nested.Structure, leaves: Iterator[Term]) -> Term:
        if structure is None:
            return next(leaves)
        if structure[1] is not None or not structure[2]:
            raise Unsupported("a result may be nested only in tuples and lists that are not empty.")
        return self._call("MakeTuple", *(self.nest(child, leaves) for child in structure[2]), attributes={})

    def input(self, name: str, kind: TensorType) -> Term:
        term = Term(self, f"graph:{name}", kind.dtype)
        shape = tuple(size if isinstance(size, int) else -1 for size in kind.shape)
        self.function.inputs.append(term.name)
        self.program.types[term.name] = Declared(shape, _dtype(kind.dtype))
        self._name_axes(term, kind.shape)
        return term

    def _length(self, x: Term, axis: int) -> Term:
        return self._item(self._call("Shape", x, dtype=torch.int64), axis)

    def weight(self, name: str, values: torch.Tensor) -> Term:
        self.program.parameters[f"graph:{name}"] = name, _array(values)
        return Term(self, f"graph:{name}", values.dtype)

    def constant(self, values: torch.Tensor) -> Term:
        name = self.fresh("constant")
        self.program.constants[name] = _array(values)
        return Term(self, name, values.dtype)

    def size(self, size: Size) -> Term:
        return self._call("ScalarToTensor", size, mindir.TYPE_IDS[_dtype(torch.int64)])

    def pointwise(self, function: str, operands: Sequence[Term], dtype: torch.dtype) -> Term:
        decimals = [0] if function == "round" else []
        return self._call(_POINTWISE.get(function, function.title()), *operands, *decimals, dtype=dtype)

    def cast(self, x: Term, dtype: torch.dtype) -> Term:
        return self._call("Cast", x, mindir.TYPE_IDS[_dtype(dtype)], dtype=dtype)

    def count(self, stop: Size) -> Term:
        return self._call("Range", 0, stop, 1, _LONGEST_RANGE)

    def reshape(self, x: Term, shape: Sizes) -> Term:
        return self._call("Reshape", x, shape)

    def unsqueeze(self, x: Term, axis: int) -> Term:
        return self._call("ExpandDims", x, axis)

    def expand(self, x: Term, shape: Sizes) -> Term:
        return self._call("BroadcastTo", x, shape)

    def tile(self, x: Term, repeats: Sizes) -> Term:
        return self._call("Tile", x, repeats)

    def permute(self, x: Term, order: Ints) -> Term:
        return self._call("Transpose", x, order)

    def slice(self, x: Term, axis: int, start: Any, stop: Any, step: int = 1) -> Term:
        whole = (1 << axis) - 1
        bounds = [0] * axis + [start], [0] * axis + [stop or 0], [1] * axis + [step]
        return self._call("StridedSlice", x, *bounds, whole, whole | (stop is None) << axis, 0, 0, 0)

    def flip(self, x: Term, axis: int) -> Term:
        return self._call("ReverseV2", x, [axis])

    def concatenate(self, parts: Sequence[Term], axis: int) -> Term:
        return self._call("Concat", parts, axis, dtype=parts[0].dtype)

    def pad(self, x: Term, before: Ints, after: Ints, value: float) -> Term:
        pairs = tuple(zip(before, after, strict=True))
        if value == 0:
            return self._call("Pad", x, attributes={"paddings": pairs})
        first = next(axis for axis, pair in enumerate(pairs) if any(pair))
        amounts = [amount for pair in reversed(pairs[first:]) for amount in pair]
        attributes = {"mode": "constant", "paddings_contiguous": True}
        return self._call("PadV3", x, amounts, self.term(value, x.dtype), attributes=attributes)

    def take(self, x: Term, indices: Term, axis: int) -> Term:
        return self._call("Gather", x, indices, axis, 0)

    def take_along(self, x: Term, indices: Term, axis: int) -> Term:
        return self._call("GatherD", x, axis, indices)

    def reduce(self, how: str, x: Term, axes: Ints, keep: bool) -> Term:
        skip_mode = [False] if how == "Sum" else []
        return self._call(f"Reduce{how}", x, axes, keep, *skip_mode)

    def position_of(self, extreme: str, x: Term, axis: int) -> Term:
        return self._item(self._call(f"Arg{extreme}WithValue", x, axis, False, dtype=torch.int64), 0)

    def cumulative_sum(self, x: Term, axis: int) -> Term:
        return self._call("CumSum", x, axis, False, False)

    def softmax(self, x: Term, axis: int, logarithm: bool) -> Term:
        return self._call("LogSoftmax", x, axis) if logarithm else self._call("Softmax", x, [axis])

    def matmul(self, a: Term, b: Term) -> Term:
        return self._call("MatMul" if a.rank == 2 else "BatchMatMul", a, b, False, False)

    def _convolution(
        self, operator: str, x: Term, weight: Term, window: Window, groups: int, *shape: Any
    ) -> Term:
        (top, left), (bottom, right) = _planar(window.before, 0), _planar(window.after, 0)
        attributes = {
            "out_channel": fixed(weight.shape[0]),
            "kernel_size": _planar(window.size, 1),
            "stride": (1, 1, *_planar(window.stride, 1)),
            "dilation": (1, 1, *_planar(window.dilation, 1)),
            "pad_mode": "pad",
            "pad": (top, bottom, left, right),
            "pad_list": (top, bottom, left, right),
            "group": groups,
            "groups": groups,
            "mode": 1,
            "format": "NCHW",
        }
        if x.rank == 4:
            return self._call(operator, x, weight, *shape, attributes=attributes)
        rows = self._call(
            operator, self.unsqueeze(x, 2), self.unsqueeze(weight, 2), *shape, attributes=attributes
        )
        return self._call("Squeeze", rows, [2])

    def convolve(self, x: Term, weight: Term, bias: Term | None, window: Window, groups: int) -> Term:
        result = self._convolution("Conv2D", x, weight, window, groups)
        return result if bias is None else self._call("BiasAdd", result, bias, _NCHW)

    def convolve_transposed(
        self, x: Term, weight: Term, window: Window, groups: int, extra: Ints, shape: Sizes
    ) -> Term:
        if any(more >= step for more, step in zip(extra, window.stride, strict=True)):
            raise Unsupported("its output padding is not less than its stride")
        image = [*known(shape)[:2], *_planar(shape[2:], 1)]
        return self._convolution("Conv2DTranspose", x, weight, window, groups, image)

    def max_pool(self, x: Term, window: Window) -> Term:
        size, stride = _planar(window.size, 1), _planar(window.stride, 1)
        if set(window.dilation) != {1}:
            raise Unsupported("it is not covered with dilation")
        if any(window.before) or any(window.after):
            lowest = -math.inf if x.dtype.is_floating_point else torch.iinfo(x.dtype).min
            x = self.pad(x, [0, 0, *window.before], [0, 0, *window.after], lowest)
        attributes = {"kernel_size": (1, 1, *size), "strides": (1, 1, *stride), "pad_mode": "VALID"}
        return self._call("MaxPool", x, attributes=attributes | {"format": "NCHW"})

    def average_pool(self, x: Term, size: Ints, stride: Ints) -> Term:
        return self._call("AvgPool", x, _planar(size, 1), _planar(stride, 1), _VALID, _NCHW)

    def batch_norm(
        self, x: Term, scale: Term, shift: Term, mean: Term, variance: Term, epsilon: float
    ) -> Term:
        results = self._call("BatchNorm", x, scale, shift, mean, variance, False, float(epsilon), 0.1, _NCHW)
        return self._item(results, 0)

    def layer_norm(self, x: Term, scale: Term, shift: Term, axis: int, epsilon: float) -> Term:
        return self._item(self._call("LayerNorm", x, scale, shift, axis, axis, float(epsilon)), 0)

    def branch(self, test: Term, yes: Region, no: Region) -> list[Term]:
        raise Unsupported("an 'if' on a tensor is covered for ONNX only")

    def loop(self, carries: Sequence[Term], body: Region) -> list[Term]:
        raise Unsupported("a loop on a tensor is covered for ONNX only")

    def scan(
        self, carries: Sequence[Term], stacks: Sequence[Term], body: Region, reverse: bool
    ) -> list[Term]:
        """Unrolled."""
        count, iterations, direction = len(carries), [], -1 if reverse else 1
        if not fixed(stacks[0].shape[0]):
            raise Unsupported("it has no iterations")
        for at in range(stacks[0].shape[0])[::direction]:
            results = body.write([*carries, *(self.take(s, self.term(at, torch.int64), 0) for s in stacks)])
            carries = results[:count]
            iterations.append([self.unsqueeze(result, 0) for result in results[count:]])
        return [
            *carries,
            *(self.concatenate(entries, 0) for entries in zip(*iterations[::direction], strict=True)),
        ]


def to_mindir(model: Model, input_names: Sequence[str]) -> Any:
    """The `ModelProto`."""
    writer = _MindIR()
    outputs = translate(model, writer, input_names)
    program = writer.program
    writer.function.outputs = [writer.nest(model.structure, iter(outputs)).name]
    arrays = [*(array for _, array in program.parameters.values()), *program.constants.values()]
    if sum(getattr(array, "nbytes", 0) for array in arrays) > mindir.MOST_BYTES:
        raise Unsupported("its weights take over 2 GiB, which is covered for ONNX only.")
    return mindir.encode(program)
