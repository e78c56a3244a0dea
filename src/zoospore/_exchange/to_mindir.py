"""Writes a model with those of MindSpore's primitives that all its devices run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray

from zoospore._core import nested
from zoospore._core.conversion import to_numpy
from zoospore._core.dtypes import FROM_TORCH, Type
from zoospore._eager.tensor.sparse import COOTensor, CSRTensor
from zoospore._exchange.model import Model
from zoospore._exchange.translation import translate
from zoospore._formats import mindir
from zoospore._formats.mindir import APPLY, Call, Declared, Function, Program
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.writer import Ints, Region, Sizes, Term, Window, Writer, fixed
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import Size
from zoospore._graph.sizes.unknowns import unknowns_in

_POINTWISE = {
    name: name.title().replace("_", "")
    for name in """
    abs acosh add asin asinh atan atan2 atanh bitwise_and bitwise_or bitwise_xor ceil cos cosh digamma div erf
    erfc erfinv exp expm1 floor lgamma log maximum minimum mul neg pow reciprocal round sigmoid sin sinh sqrt
    sub tan tanh
    """.split()  # noqa: SIM905
} | {
    "bitwise_not": "Invert",
    "fmod": "Mod",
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
_NCHW, _VALID, _LONGEST_RANGE = 0, 2, 2**31 - 1
_REPLACES, _ADDS = 0, 1
_ON_NUMBERS = {
    "add": "ScalarAdd",
    "div": "ScalarFloorDiv",
    "floor_divide": "ScalarFloorDiv",
    "maximum": "ScalarMax",
    "minimum": "ScalarMin",
    "mul": "ScalarMul",
}
#: MindSpore copies a loop's stacked results in each iteration, and compiles each unrolled one.
_MOST_UNROLLED = 256


def _dtype(dtype: torch.dtype) -> Type:
    if FROM_TORCH.get(dtype) not in mindir.TYPE_IDS:
        raise Unsupported(f"the format has no {FROM_TORCH.get(dtype, dtype)}")
    return FROM_TORCH[dtype]


def _type_id(dtype: torch.dtype) -> int:
    return mindir.TYPE_IDS[_dtype(dtype)]


def _array(values: torch.Tensor) -> NDArray[Any]:
    _dtype(values.dtype)
    return to_numpy(values)


def _planar(values: Ints) -> tuple[int, ...]:
    if len(values) != 2:
        raise Unsupported("it is covered for two spatial axes only")
    return tuple(values)


class MindIRWriter(Writer):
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
            return self.number(value).name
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

    def _sparse(self, is_compressed: bool, parts: list[Term], shape: tuple[int, ...]) -> Term:
        shapes = [(shape[0] + 1,), (-1,), (-1, *shape[2:])] if is_compressed else [(-1, 2), (-1,)]
        types = [Declared(each, _dtype(part.dtype)) for each, part in zip(shapes, parts, strict=True)]
        maker = "MakeCSRTensor" if is_compressed else "MakeCOOTensor"
        return self._call(maker, *parts, shape, attributes={"parts": types, "rank": len(shape)})

    def nest(self, structure: nested.Structure, leaves: Iterator[Term]) -> Term:
        if structure is None:
            return next(leaves)
        if issubclass(structure[0], COOTensor | CSRTensor):
            parts = [next(leaves) for _ in structure[2]]
            return self._sparse(issubclass(structure[0], CSRTensor), parts, structure[1] or ())
        if structure[1] is not None or not structure[2]:
            raise Unsupported("a result may be nested only in tuples and lists that are not empty.")
        return self._tuple([self.nest(child, leaves) for child in structure[2]])

    def input(self, name: str, kind: TensorType) -> Term:
        term = Term(self, f"graph:{name}", kind.dtype)
        shape = tuple(size if isinstance(size, int) else -1 for size in kind.shape)
        self.function.inputs.append(term.name)
        self.program.types[term.name] = Declared(shape, _dtype(kind.dtype))
        return term

    def length(self, x: Term, axis: int) -> Term:
        return self._item(self._call("Shape", x, dtype=torch.int64), axis)

    def weight(self, name: str, values: torch.Tensor) -> Term:
        self.program.parameters[f"graph:{name}"] = name, _array(values)
        return Term(self, f"graph:{name}", values.dtype)

    def constant(self, values: torch.Tensor) -> Term:
        name = self.fresh("constant")
        self.program.constants[name] = _array(values)
        return Term(self, name, values.dtype)

    def on_numbers(self, function: str, *operands: Term | int) -> Term:
        return self._call(_ON_NUMBERS[function], *operands, dtype=torch.int64)

    def as_tensor(self, number: Term) -> Term:
        return self._call("ScalarToTensor", number, _type_id(torch.int64))

    def as_number(self, x: Term) -> Term:
        return self._call("TensorToScalar", x, attributes={})

    def pointwise(self, function: str, operands: Sequence[Term], dtype: torch.dtype) -> Term:
        decimals = [0] if function == "round" else []
        if function not in _POINTWISE:
            raise Unsupported("the format has no such function")
        return self._call(_POINTWISE[function], *operands, *decimals, dtype=dtype)

    def cast(self, x: Term, dtype: torch.dtype) -> Term:
        return self._call("Cast", x, _type_id(dtype), dtype=dtype)

    def count(self, stop: int) -> Term:
        return self._call("Range", 0, stop, 1, _LONGEST_RANGE)

    def reshape(self, x: Term, shape: Sizes) -> Term:
        return self._call("Reshape", x, shape)

    def unsqueeze(self, x: Term, axis: int) -> Term:
        return self._call("ExpandDims", x, axis)

    def expand(self, x: Term, shape: Sizes) -> Term:
        if 0 in shape:
            # MindSpore does not broadcast to nothing.
            return self._call("Zeros", shape, _type_id(x.dtype), dtype=x.dtype)
        return self._call("BroadcastTo", x, shape)

    def tile(self, x: Term, repeats: Sizes) -> Term:
        return self._call("Tile", x, repeats)

    def permute(self, x: Term, order: Ints) -> Term:
        return self._call("Transpose", x, order)

    def slice(self, x: Term, axis: int, start: int, stop: int | None, step: int = 1) -> Term:
        whole = (1 << axis) - 1
        bounds = [0] * axis + [start], [0] * axis + [0 if stop is None else stop], [1] * axis + [step]
        return self._call("StridedSlice", x, *bounds, whole, whole | (stop is None) << axis, 0, 0, 0)

    def flip(self, x: Term, axis: int) -> Term:
        return self._call("ReverseV2", x, [axis])

    def concatenate(self, parts: Sequence[Term], axis: int) -> Term:
        return self._call("Concat", parts, axis, dtype=parts[0].dtype)

    def pad(self, x: Term, before: Sizes, after: Sizes, value: float) -> Term:
        pairs = tuple(zip(before, after, strict=True))
        if value == 0 and not is_symbolic(pairs):
            return self._call("Pad", x, attributes={"paddings": pairs})
        first = next(axis for axis, pair in enumerate(pairs) if pair != (0, 0))
        amounts = [amount for pair in reversed(pairs[first:]) for amount in pair]
        attributes = {"mode": "constant", "paddings_contiguous": True}
        given = (
            self._call("TupleToTensor", amounts, _type_id(torch.int64)) if is_symbolic(amounts) else amounts
        )
        return self._call("PadV3", x, given, self.term(value, x.dtype), attributes=attributes)

    def take(self, x: Term, indices: Term, axis: int) -> Term:
        return self._call("Gather", x, indices, axis, 0)

    def take_along(self, x: Term, indices: Term, axis: int) -> Term:
        return self._call("GatherD", x, axis, indices)

    def put(self, x: Term, indices: Term, rows: Term, adds: bool) -> Term:
        return self._scatter("Add" if adds else "Update", x, indices, rows)

    def _scatter(self, how: str, x: Term, indices: Term, rows: Term) -> Term:
        return self._call(f"TensorScatter{how}", x, self.unsqueeze(indices, 1), rows, attributes={})

    def put_along(self, x: Term, indices: Term, new: Term, axis: int, how: str | None) -> Term:
        if how in (None, "Sum"):
            return self._call("TensorScatterElements", x, indices, new, axis, _ADDS if how else _REPLACES)
        if x.rank > 1:
            raise Unsupported("this reduction is covered for vectors only")
        return self._scatter(str(how).replace("Prod", "Mul"), x, indices, new)

    def nonzero(self, mask: Term) -> Term:
        return self._call("NonZero", mask, dtype=torch.int64)

    def order(self, x: Term, axis: int, descending: bool, count: int | None = None) -> Term:
        if descending and count is not None and axis == x.rank - 1:
            both = self._call("TopK", x, count, attributes={"sorted": True}, dtype=torch.int32)
            return self._item(both, 1).to(torch.int64)
        both = self._call("Sort", x, attributes={"axis": axis, "descending": descending}, dtype=torch.int32)
        indices = self._item(both, 1).to(torch.int64)
        return indices if count is None else self.slice(indices, axis, 0, count)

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
        self,
        operator: str,
        x: Term,
        weight: Term,
        window: Window,
        groups: int,
        *shape: Sequence[int],
        **settings: object,
    ) -> Term:
        """A sequence is an image of one row."""
        if x.rank == 3:
            flat = Window(
                (1, *window.size),
                (1, *window.stride),
                (0, *window.before),
                (0, *window.after),
                (1, *window.dilation),
            )
            x, weight = (self.unsqueeze(t, 2).shaped([*t.shape[:2], 1, t.shape[2]]) for t in (x, weight))
            sizes = ([*each[:2], 1, each[2]] for each in shape)
            return self._call("Squeeze", self._convolution(operator, x, weight, flat, groups, *sizes), [2])
        pads = tuple(amount for pair in zip(window.before, window.after, strict=True) for amount in pair)
        attributes = {
            "out_channel": fixed(weight.shape[0]),
            "kernel_size": tuple(window.size),
            "stride" if x.rank == 4 else "strides": (1, 1, *window.stride),
            "dilation" if x.rank == 4 else "dilations": (1, 1, *window.dilation),
            "pad_mode": "pad",
            "pad": pads,
            "pad_list": pads,
            "group": groups,
            "groups": groups,
            "mode": 1,
            "format": "NCHW" if x.rank == 4 else "NCDHW",
        }
        return self._call(operator, x, weight, *shape, attributes=attributes | settings)

    def convolve(self, x: Term, weight: Term, bias: Term | None, window: Window, groups: int) -> Term:
        result = self._convolution("Conv3D" if x.rank == 5 else "Conv2D", x, weight, window, groups)
        return result if bias is None else self._call("BiasAdd", result, bias, _NCHW)

    def convolve_transposed(
        self, x: Term, weight: Term, window: Window, groups: int, extra: Ints, shape: Sizes
    ) -> Term:
        if any(more >= step for more, step in zip(extra, window.stride, strict=True)):
            raise Unsupported("its output padding is not less than its stride")
        if x.rank == 5:
            settings = {"in_channel": fixed(weight.shape[0]), "output_padding": (0, 0, *extra)}
            settings["out_channel"] = fixed(weight.shape[1]) * groups
            return self._convolution("Conv3DTranspose", x, weight, window, groups, **settings)
        return self._convolution("Conv2DTranspose", x, weight, window, groups, shape)

    def max_pool(self, x: Term, window: Window) -> Term:
        size, stride = _planar(window.size), _planar(window.stride)
        if set(window.dilation) != {1}:
            raise Unsupported("it is not covered with dilation")
        if any(window.before) or any(window.after):
            lowest = -math.inf if x.dtype.is_floating_point else torch.iinfo(x.dtype).min
            x = self.pad(x, [0, 0, *window.before], [0, 0, *window.after], lowest)
        attributes = {"kernel_size": (1, 1, *size), "strides": (1, 1, *stride), "pad_mode": "VALID"}
        return self._call("MaxPool", x, attributes=attributes | {"format": "NCHW"})

    def average_pool(self, x: Term, size: Ints, stride: Ints) -> Term:
        return self._call("AvgPool", x, _planar(size), _planar(stride), _VALID, _NCHW)

    def batch_norm(
        self, x: Term, scale: Term, shift: Term, mean: Term, variance: Term, epsilon: float
    ) -> Term:
        results = self._call("BatchNorm", x, scale, shift, mean, variance, False, float(epsilon), 0.1, _NCHW)
        return self._item(results, 0)

    def layer_norm(self, x: Term, scale: Term, shift: Term, axis: int, epsilon: float) -> Term:
        return self._item(self._call("LayerNorm", x, scale, shift, axis, axis, float(epsilon)), 0)

    def _function(self, name: str, inputs: Sequence[Term], write: Callable[[list[Term]], Term]) -> Term:
        """Defines a function with inputs like these. It may read the values of the functions around it."""
        own = [replace(term, name=self.fresh("input")) for term in inputs]
        outer, self.function = self.function, Function([term.name for term in own])
        self.program.functions[name] = self.function
        with self.scope():
            self.function.outputs = [write(own).name]
        self.function = outer
        return Term(self, name, torch.bool)

    def _tuple(self, items: Sequence[Term]) -> Term:
        return self._call("MakeTuple", *items, attributes={})

    def _choose(self, test: Term, inputs: Sequence[Term], *arms: Callable[[list[Term]], Term]) -> Term:
        functions = [self._function(self.fresh("branch"), inputs, arm) for arm in arms]
        bound = [self._call("Partial", function, *inputs, attributes={}) for function in functions]
        return self._call(APPLY, self._call("Switch", test, *bound, attributes={}))

    def _items(self, results: Term, kinds: Sequence[TensorType | Term]) -> list[Term]:
        return [replace(self._item(results, at), dtype=kind.dtype) for at, kind in enumerate(kinds)]

    def branch(self, test: Term, yes: Region, no: Region) -> list[Term]:
        arms = (lambda _, region=region: self._tuple(region.write([])) for region in (yes, no))
        return self._items(self._choose(test, [], *arms), yes.outputs)

    def _repeat(self, carries: Sequence[Term], body: Callable[[Sequence[Term]], list[Term]]) -> list[Term]:
        """A function that calls itself for as long as its first input holds."""
        header = Term(self, self.fresh("loop"), torch.bool)

        def again(inputs: Sequence[Term]) -> Term:
            return self._call(APPLY, header, *body(inputs))

        self._function(header.name, carries, lambda own: self._choose(own[0], own, again, self._tuple))
        return self._items(self._call(APPLY, header, *carries), carries)

    def loop(self, carries: Sequence[Term], body: Region) -> list[Term]:
        if len(body.outputs) > len(carries):
            raise Unsupported("the gradient of a loop on a tensor is covered for ONNX only")
        if unknowns_in(body.outputs):
            # MindSpore would never finish inferring their shapes.
            raise Unsupported("a loop whose tensors change their size is covered for ONNX only")
        return self._repeat(carries, body.write)

    def scan(
        self, carries: Sequence[Term], stacks: Sequence[Term], body: Region, reverse: bool
    ) -> list[Term]:
        count, length = len(carries), stacks[0].shape[0]
        kinds = body.outputs[count:]

        def step(at: Term, carries: Sequence[Term]) -> tuple[list[Term], list[Term]]:
            results = body.write([*carries, *(self.take(stack, at, 0) for stack in stacks)])
            return results[:count], [self.unsqueeze(result, 0) for result in results[count:]]

        if isinstance(length, int) and 0 < length <= _MOST_UNROLLED:
            direction, rows = -1 if reverse else 1, []
            for at in range(length)[::direction]:
                carries, entries = step(self.term(at, torch.int64), carries)
                rows.append(entries)
            return [*carries, *(self.concatenate(each, 0) for each in zip(*rows[::direction], strict=True))]
        total = self.term(length, torch.int64)

        def iteration(inputs: Sequence[Term]) -> list[Term]:
            _, done, *rest = inputs
            at = total - 1 - done if reverse else done
            carries, entries = step(at, rest[:count])
            filled = [
                self.put(a, self.unsqueeze(at, 0), b, False)
                for a, b in zip(rest[count:], entries, strict=True)
            ]
            return [(done := done + 1).apply("lt", total), done, *carries, *filled]

        empties = [self.expand(self.term(0, kind.dtype), [length, *kind.shape]) for kind in kinds]
        return self._repeat([total.apply("gt", 0), self.term(0, torch.int64), *carries, *empties], iteration)[
            2:
        ]


def _closed(program: Program) -> Program:
    """With the values that each function reads from others as more inputs, since MindSpore expects that."""
    functions = program.functions
    free: dict[str, dict[str, None]] = {name: {} for name in functions}

    def operands(call: Call) -> list[str]:
        return [*call.operands, *free.get(call.operands[0], ())] if call.operands else []

    is_settled = False
    while not is_settled:
        is_settled = True
        for name, function in reversed([*functions.items()][1:]):
            own = {*function.inputs, *(call.result for call in function.calls)}
            read = (each for call in function.calls for each in operands(call) if each not in own)
            found = dict.fromkeys(each for each in read if each not in program.constants and each not in free)
            is_settled &= len(found) == len(free[name])
            free[name] |= found
    for name, function in functions.items():
        inner = {each: f"{name}:{each}" for each in free[name]}
        function.inputs += inner.values()
        function.calls = [
            call._replace(operands=tuple(inner.get(each, each) for each in operands(call)))
            for call in function.calls
        ]
    return program


def to_mindir(model: Model, input_names: Sequence[str]) -> Any:
    """The `ModelProto`."""
    writer = MindIRWriter()
    outputs = translate(model, writer, input_names)
    program = writer.program
    writer.function.outputs = [writer.nest(model.structure, iter(outputs)).name]
    arrays = [*(array for _, array in program.parameters.values()), *program.constants.values()]
    if sum(getattr(array, "nbytes", 0) for array in arrays) > mindir.MOST_BYTES:
        raise Unsupported("its weights take over 2 GiB, which is covered for ONNX only.")
    return mindir.encode(_closed(program))
