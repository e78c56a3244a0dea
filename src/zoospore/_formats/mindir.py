"""MindIR files, read into and written from plain lists of calls."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes, nested
from zoospore._core.dtypes import Type
from zoospore._formats.encryption import mode_of
from zoospore._formats.mindir_schema import model_class
from zoospore._formats.records import Damaged, little_endian_bytes

#: Protobuf's limit for one message.
MOST_BYTES = 2**31 - 1
MOST_NODES = 1_000_000
_MOST_AXES = 32
_VERSION = 3
#: The operator of a call whose first operand is the function that it calls.
APPLY = "apply"
_REFERENCE = "REF::"

#: Each dtype's code in a tensor, and its number as an operand of a primitive.
_NUMBERS = {
    dtypes.float32: (1, 43),
    dtypes.uint8: (2, 37),
    dtypes.int8: (3, 32),
    dtypes.uint16: (4, 38),
    dtypes.int16: (5, 33),
    dtypes.int32: (6, 34),
    dtypes.int64: (7, 35),
    dtypes.bool_: (9, 30),
    dtypes.float16: (10, 42),
    dtypes.float64: (17, 44),
    dtypes.uint32: (12, 39),
    dtypes.uint64: (13, 40),
    dtypes.complex64: (14, 51),
    dtypes.complex128: (15, 52),
    dtypes.bfloat16: (16, 45),
}
_FROM_CODE = {code: dtype for dtype, (code, _) in _NUMBERS.items()} | {11: dtypes.float64}
TYPE_IDS = {dtype: number for dtype, (_, number) in _NUMBERS.items()}

# The kinds of attribute.
_FLOAT, _INT64, _STRING, _BOOL, _DOUBLE, _TENSORS, _TUPLE, _LIST, _NONE = 1, 7, 8, 9, 11, 19, 20, 21, 25
#: A sparse matrix is written as the tuple of its parts, whose type is of one of these kinds.
_SPARSE = {"MakeCSRTensor": 30, "MakeCOOTensor": 31}
_INTEGERS, _MONADS, _SCALAR = (2, 3, 4, 5, 6, 7, 12, 13), (23, 24), 39
#: The two fields of each kind of scalar: one for an attribute, one for an item of a sequence.
_FIELDS = dict.fromkeys((*_INTEGERS, _BOOL), ("i", "ints")) | {
    _FLOAT: ("f", "floats"),
    _DOUBLE: ("d", "doubles"),
    _STRING: ("s", "strings"),
}
_KINDS = {bool: _BOOL, int: _INT64, float: _FLOAT, str: _STRING}


@dataclass(frozen=True)
class Opaque:
    """A constant that is no data: a class, a function, or a token that orders side effects."""

    is_monad: bool


class Call(NamedTuple):
    """`attributes` is None for the newer primitives, which take their settings as last operands."""

    result: str
    operator: str
    operands: tuple[str, ...]
    attributes: dict[str, Any] | None


class Declared(NamedTuple):
    """An input's type. A size that varies is -1."""

    shape: tuple[int, ...]
    dtype: Type


@dataclass
class Function:
    inputs: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


@dataclass
class Program:
    """Every value and function has a name, by which calls and outputs refer to it.

    All functions see the Parameters and the constants.
    """

    #: The first is the one that is run.
    functions: dict[str, Function] = field(default_factory=dict)
    #: The types of the inputs that are tensors.
    types: dict[str, Declared] = field(default_factory=dict)
    #: The inputs that are tokens, which order side effects.
    monads: set[str] = field(default_factory=set)
    #: The name of each Parameter, and its values.
    parameters: dict[str, tuple[str, NDArray[Any]]] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Damaged("it is larger than the 2 GiB that the format allows")


def parse(content: bytes) -> Any:
    """A file's `ModelProto`. Protobuf itself refuses messages that are nested over 100 deep."""
    from google.protobuf.message import DecodeError

    if mode := mode_of(content):
        raise Damaged(f"it is encrypted with {mode}, so it takes load with a 'dec_key'")
    try:
        model = model_class().FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise Damaged("it is cut short, encrypted, nested too deeply or of another format") from None
    if model.producer_name == "MindSpore" and not model.ir_version:
        raise NotImplementedError("the format of MindSpore 1.0 and earlier, which MindSpore 2 does not read")
    if not model.graph.output:
        raise Damaged("it holds no graph with an output")
    return model


def _declared(tensor: Any) -> Declared:
    if tensor.data_type not in _FROM_CODE:
        raise Damaged(f"a tensor has the unknown dtype {tensor.data_type}")
    if len(tensor.dims) > _MOST_AXES:
        raise Damaged(f"a tensor has {len(tensor.dims)} axes")
    return Declared(tuple(tensor.dims), _FROM_CODE[tensor.data_type])


def _array(tensor: Any) -> NDArray[Any]:
    if tensor.HasField("external_data") or tensor.compression_type:
        raise NotImplementedError("weights that are compressed or kept in other files")
    (shape, dtype), data = _declared(tensor), tensor.raw_data
    element = np.dtype(dtype._numpy)
    plausible = min(shape, default=0) >= 0 and math.prod(filter(None, shape)) <= MOST_BYTES
    if not plausible or math.prod(shape) * element.itemsize != len(data):
        raise Damaged(f"the tensor {tensor.name!r} has the shape {shape}, but {len(data)} bytes")
    return np.frombuffer(data, element).reshape(shape).copy()


def _tensor(tensor: Any) -> NDArray[np.generic] | Type:
    return _array(tensor) if tensor.HasField("raw_data") else _declared(tensor).dtype


def _scalar(kind: int, found: Any) -> object:
    return found.decode(errors="replace") if kind == _STRING else bool(found) if kind == _BOOL else found


def _spelled_sequence(attribute: Any) -> tuple[object, ...]:
    """Up to MindSpore 1.6 the items lie side by side, and a text nests them: `Tuple[Tuple[value1,],],`."""
    kind = attribute.type
    scalars = getattr(attribute, _FIELDS[kind][1]) if kind in _FIELDS else ()
    items = iter([*(_scalar(kind, item) for item in scalars), *map(_tensor, attribute.tensors)])
    levels: list[list[Any]] = [[]]
    try:
        for token in re.findall(r"[][]|value", attribute.ref_attr_name):
            if token == "[":
                levels.append([])
            else:
                item = tuple(levels.pop()) if token == "]" else next(items)
                levels[-1].append(item)
            if len(levels) > nested.MAX_DEPTH:
                raise Damaged("its tuples are nested too deeply")
        ((whole,),) = levels
    except (IndexError, StopIteration, ValueError):
        raise Damaged(f"the items of the attribute {attribute.name!r} do not match its nesting") from None
    return tuple(whole)


def _value(attribute: Any) -> object:
    kind, spelling = attribute.type, attribute.ref_attr_name
    if "[" in spelling:
        return _spelled_sequence(attribute)
    if kind in (_TUPLE, _LIST):
        return tuple(map(_value, attribute.values))
    if attribute.tensors:
        return _tensor(attribute.tensors[0])
    if kind not in _FIELDS:
        return None if kind == _NONE or spelling == "none" else Opaque(kind in _MONADS or "Monad" in spelling)
    single, repeated = (getattr(attribute, name) for name in _FIELDS[kind])
    return _scalar(kind, repeated[0] if repeated else single)


def _attributes(owner: Any) -> dict[str, object]:
    """A node also has the type of its result there, which is not needed."""
    return {
        item.name: _value(item) for item in owner.attribute if not item.ref_attr_name.startswith("shape:")
    }


def _function(graph: Any, primitives: dict[str, tuple[str, dict[str, object]]], program: Program) -> Function:
    function = Function([given.name for given in graph.input], [], [output.name for output in graph.output])
    program.monads |= {given.name for given in graph.input if given.denotation.endswith("MonadType")}
    for tensor in graph.parameter:
        key = tensor.ref_key or tensor.name.split(":", 1)[-1]
        program.parameters[tensor.name] = key, _array(tensor)
    for node in graph.node:
        if len(node.output) != 1:
            raise Damaged(f"the node {node.name!r} has {len(node.output)} results")
        result, operator, operands = node.output[0], node.op_type, tuple(node.input)
        if operator == "Constant" and node.attribute:
            program.constants[result] = _value(node.attribute[0])
        elif not operator.startswith(_REFERENCE):
            # Up to MindSpore 1.6 there is no table of primitives.
            function.calls.append(Call(result, operator, operands, _attributes(node)))
        elif (callee := operator.removeprefix(_REFERENCE)) in primitives:
            operator, attributes = primitives[callee]
            if operator == "MakeTuple":
                kinds = {item.type for item in node.attribute if item.name == "shape"}
                operator = next((maker for maker, kind in _SPARSE.items() if kind in kinds), operator)
            function.calls.append(Call(result, operator, operands, attributes))
        else:
            function.calls.append(Call(result, APPLY, (callee, *operands), None))
    return function


def decode(model: Any) -> Program:
    """`NotImplementedError` names a feature of the format that is not read."""
    graphs, program = [model.graph, *model.functions], Program()
    if model.HasField("little_endian") and not model.little_endian:
        raise NotImplementedError("big-endian data")
    count = sum(1 + len(graph.node) + len(graph.parameter) + len(graph.input) for graph in graphs)
    if max(count, len(model.primitives)) > MOST_NODES:
        raise Damaged(f"it has over {MOST_NODES} nodes")
    for given in model.graph.input:
        if len(given.tensor) != 1:
            raise NotImplementedError(f"the input {given.name!r}, which is not a tensor")
        program.types[given.name] = _declared(given.tensor[0])
    primitives = {each.name: (each.op_type, _attributes(each)) for each in model.primitives}
    program.functions = {graph.name: _function(graph, primitives, program) for graph in graphs}
    if len(program.functions) < len(graphs):
        raise Damaged("two graphs have one name")
    return program


def _set_tensor(tensor: Any, array: NDArray[Any]) -> None:
    tensor.dims.extend(array.shape)
    tensor.data_type = _NUMBERS[dtypes.FROM_NUMPY[array.dtype]][0]
    tensor.raw_data = bytes(little_endian_bytes(array))


def _set_value(attribute: Any, value: Any, is_item: bool = False) -> None:
    if isinstance(value, np.ndarray):
        attribute.type = _TENSORS
        _set_tensor(attribute.tensors.add(name="value0"), value)
    elif isinstance(value, tuple):
        attribute.type = _TUPLE
        for item in value:
            _set_value(attribute.values.add(), item, is_item=True)
    elif value is None:
        attribute.type = _NONE
    else:
        attribute.type = _KINDS[type(value)]
        single, repeated = _FIELDS[attribute.type]
        value = value.encode() if isinstance(value, str) else int(value) if isinstance(value, bool) else value
        if is_item:
            getattr(attribute, repeated).append(value)
        else:
            setattr(attribute, single, value)


def _set_sparse_type(attribute: Any, parts: list[Declared], rank: int) -> None:
    for shape, dtype in parts:
        attribute.values.add(type=_TENSORS).tensors.add(dims=shape, data_type=_NUMBERS[dtype][0])
    sizes = attribute.values.add(type=_TUPLE)
    for _ in range(rank):
        sizes.values.add(type=_SCALAR).tensors.add(dims=[0], data_type=_INT64)


def encode(program: Program) -> Any:
    """The `ModelProto`. It gives no types for the results of calls: readers infer them."""
    model = model_class()(
        ir_version="0.1.1",
        producer_name="zoospore",
        model_version="2.7.1",
        little_endian=True,
        mind_ir_version=_VERSION,
    )
    references: dict[str, str] = {}

    def primitive(operator: str, attributes: dict[str, object] | None) -> str:
        if (key := repr((operator, attributes))) not in references:
            references[key] = f"{operator}:{len(references)}"
            entry = model.primitives.add(name=references[key], op_type=operator)
            entry.prim_type = 2 if attributes is None else 1
            for name, value in (attributes or {}).items():
                _set_value(entry.attribute.add(name=name), value)
        return references[key]

    for name, (key, array) in program.parameters.items():
        _set_tensor(model.graph.parameter.add(name=name, ref_key=key), array)
    for name, value in program.constants.items():
        node = model.graph.node.add(name=name, output=[name], op_type="Constant")
        _set_value(node.attribute.add(name="value"), value)
    for at, (title, function) in enumerate(program.functions.items()):
        graph = model.functions.add() if at else model.graph
        graph.name = title
        for name in function.inputs:
            given = graph.input.add(name=name)
            if declared := program.types.get(name):
                given.tensor.add(dims=declared.shape, data_type=_NUMBERS[declared.dtype][0])
        for result, operator, operands, attributes in function.calls:
            written = ("MakeTuple", {}) if operator in _SPARSE else (operator, attributes)
            callee, *inputs = operands if operator == APPLY else (primitive(*written), *operands)
            node = graph.node.add(name=result, output=[result], input=inputs, op_type=_REFERENCE + callee)
            if attributes and operator in _SPARSE:
                _set_sparse_type(node.attribute.add(name="shape", type=_SPARSE[operator]), **attributes)
        for name in function.outputs:
            graph.output.add(name=name)
    return model
