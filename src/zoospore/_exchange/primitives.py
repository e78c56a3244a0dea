"""The primitives that a MindIR file may call. A name in a file can select nothing but a row here."""

import inspect
import operator
from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple, NoReturn

from zoospore import mint, ops
from zoospore._core import staging
from zoospore._core.dtypes import Type, int64
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats.mindir import TYPE_IDS, Call
from zoospore.mint.nn import functional

_DTYPES = {number: dtype for dtype, number in TYPE_IDS.items()}
#: Settings that a file gives as numbers.
_CODES: dict[str, Any] = {
    "data_format": {0: "NCHW", 1: "NHWC"},
    "pad_mode": {0: "pad", 1: "same", 2: "valid"},
    "output_type": _DTYPES,
    "dtype": _DTYPES,
    "indexing": {0: "ij", 1: "xy"},
    "interpolation_mode": {0: "bilinear", 1: "nearest"},
    "padding_mode": {0: "zeros", 1: "border", 2: "reflection"},
    "reduction": {0: "none", 1: "add"},
    "argmax_type": _DTYPES,
}

#: Other names of primitives and of their attributes, most of them from MindSpore 1.1.
_RENAMED = {
    "DynamicShape": "TensorShape",
    "FastGelu": "FastGeLU",
    "GatherV2": "Gather",
    "Gelu": "GeLU",
    "ListGetItem": "TupleGetItem",
    "MakeList": "MakeTuple",
    "Pack": "Stack",
    "RealMakeTuple": "MakeTuple",
    "RealTupleGetItem": "TupleGetItem",
    "TensorAdd": "Add",
    "Unpack": "Unstack",
    "list_getitem": "TupleGetItem",
    "make_list": "MakeTuple",
    "make_tuple": "MakeTuple",
    "stop_gradient": "StopGradient",
    "switch_layer": "SwitchLayer",
    "tuple_getitem": "TupleGetItem",
}
_RENAMED_SETTINGS = {
    "dilations": "dilation",
    "format": "data_format",
    "ksize": "kernel_size",
    "padding": "pad_mode",
    "strides": "stride",
}
#: Before MindSpore 2.3 these functions had an attribute in the place of their second operand.
_FORMER_ATTRIBUTES = {"BroadcastTo": "shape"}

#: Classes in `ops`. Their settings are the primitive's attributes, or the operands after those of the call.
CLASSES = frozenset(
    """
    ACos Abs Acosh AdaptiveAvgPool2D AdaptiveMaxPool2D Add AddN Addcdiv Addcmul ApproximateEqual
    ArgMaxWithValue ArgMinWithValue Argmax Argmin Asin Asinh Atan Atan2 Atanh AvgPool AvgPool3D BatchMatMul
    BatchNorm BatchToSpaceND BiasAdd BitwiseAnd BitwiseOr BitwiseXor BoundingBoxDecode BoundingBoxEncode
    CTCGreedyDecoder Cdist CeLU Ceil CheckValid Concat Conv2D Conv2DBackpropInput Conv2DTranspose Conv3D
    Conv3DTranspose Cos Cosh CropAndResize CumProd CumSum Dense DepthToSpace DepthwiseConv2dNative Digamma
    Dilation2D Div DivNoNan Elu Eps Equal Erf Erfc Erfinv Exp ExpandDims Expm1 FastGeLU FillV2 Flatten Floor
    FloorDiv FloorMod Gather GatherD GatherNd Gcd GeLU Greater GreaterEqual GridSampler2D GridSampler3D
    HSVToRGB HShrink HSigmoid HSwish Heaviside Hypot IOU Im2Col InTopK IndexFill Invert IsClose IsFinite IsInf
    IsNan L2Loss L2Normalize LRN LSTM LayerNorm Lcm LeftShift Lerp Less LessEqual Lgamma Log Log1p LogSoftmax
    LogicalAnd LogicalNot LogicalOr LogicalXor Logit LpNorm MaskedFill MaskedScatter MaskedSelect MatMul
    MaxPool MaxPool3D MaxPool3DWithArgmax MaxPoolWithArgmax MaxPoolWithArgmaxV2 Maximum Meshgrid Minimum
    MirrorPad Mish Mod Mul MulNoNan NMSWithMask NanToNum Neg NonZero NotEqual OneHot OnesLike PReLU Pad PadV3
    Pow RGBToHSV ROIAlign Range ReLU ReLU6 RealDiv Reciprocal ReduceAll ReduceAny ReduceMax ReduceMean
    ReduceMin ReduceProd ReduceSum Reshape ResizeBicubic ResizeBilinear ResizeBilinearV2 ResizeNearestNeighbor
    ResizeNearestNeighborV2 ReverseSequence ReverseV2 RightShift RmsNorm Round Rsqrt ScatterNd SeLU
    SearchSorted Select Shape Sigmoid SigmoidCrossEntropyWithLogits Sign Sin Sinh Slice SoftShrink Softmax
    SoftmaxCrossEntropyWithLogits Softplus Softsign Sort SpaceToBatchND SpaceToDepth Split Sqrt Square
    SquaredDifference Squeeze Stack StopGradient StridedSlice Sub Tan Tanh TensorScatterAdd TensorScatterDiv
    TensorScatterElements TensorScatterMax TensorScatterMin TensorScatterMul TensorScatterSub
    TensorScatterUpdate TensorShape Tile TopK Transpose Tril Triu Trunc TruncateDiv Unique UnsortedSegmentSum
    Unstack Xlogy ZerosLike
    """.split()  # noqa: SIM905
)


def _dtype(given: Type | int | None) -> Any:
    return _DTYPES[given] if isinstance(given, int) else given


def _with_dtype(function: Callable[..., Any], *operands: Any) -> Any:
    return function(*operands[:-1], dtype=_dtype(operands[-1]))


def _with_alpha(function: Callable[..., Any], x: Tensor, y: Any, alpha: float) -> Any:
    return function(x, y, alpha=alpha)


def _first_result(function: Callable[..., Any], *operands: Any) -> tuple[Any]:
    """For primitives whose other results serve their gradient alone."""
    return (function(*operands),)


def _cast(x: Any, dtype: Type | int) -> Any:
    return ops.cast(x, _dtype(dtype)) if isinstance(x, Tensor) else Tensor(x, _dtype(dtype))


def _gelu(x: Tensor, approximate: int) -> Any:
    return ops.gelu(x, "tanh" if approximate else "none")


def _max_pool(
    x: Tensor, size: Any, stride: Any, padding: Any, dilation: Any, ceil: bool, _: int
) -> tuple[Any]:
    return (functional.max_pool2d(x, size, stride, padding, dilation, ceil),)


def _constant_pad(x: Tensor, padding: Sequence[int], value: float) -> Any:
    return functional.pad(x, padding, "constant", value)


def _pairs(function: Callable[..., Any], *operands: Any) -> Any:
    """A tuple of one size stands for that size on both axes."""
    return function(*(item * 2 if isinstance(item, tuple) and len(item) == 1 else item for item in operands))


def _make_tuple(*items: object) -> tuple[object, ...]:
    return items


def _raise(*parts: object) -> NoReturn:
    raise RuntimeError(f"For 'GraphCell', the model raises an error: {' '.join(map(str, parts))}")


def _switch(test: object, yes: object, no: object) -> object:
    return yes if test else no


def _staged(function: Callable[..., object]) -> Callable[..., object]:
    """For what graph mode has a form of its own for."""
    return lambda *operands: staging.callee(lambda: function(*operands))()


class _Range(NamedTuple):
    """Unlike Python's, it can have bounds that are known only when a graph runs."""

    start: int
    step: int
    length: int


def _range(*bounds: int) -> _Range:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    length = -((start - stop) // step)
    return _Range(start, step, length * (length > 0))


def _length(items: Sized) -> int:
    return items.length if isinstance(items, _Range) else len(items)


def _item(items: Sequence[object], index: int) -> object:
    return items.start + index % items.length * items.step if isinstance(items, _Range) else items[index]


#: Primitives that are functions of their operands.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "MakeTuple": _make_tuple,
    "TupleGetItem": _item,
    "MakeCOOTensor": ops.make_coo_tensor,
    "MakeCSRTensor": ops.make_csr_tensor,
    "ListAppend": lambda items, item: (*items, item),
    "make_range": _range,
    "sequence_len": _length,
    "Switch": _switch,
    "tuple_equal": operator.eq,
    "JoinedStr": lambda *parts: "".join(map(str, parts)),
    "raise": _raise,
    "BoolNot": operator.not_,
    "TensorToScalar": _staged(Tensor.item),
    "TensorToTuple": lambda x: tuple(x.tolist()),
    "ScalarEq": operator.eq,
    "ScalarGe": operator.ge,
    "ScalarGt": operator.gt,
    "ScalarLe": operator.le,
    "ScalarLt": operator.lt,
    "ScalarMax": _staged(max),
    "ScalarMin": _staged(min),
    "ScalarMod": operator.mod,
    "ScalarUsub": operator.neg,
    "ScalarBool": operator.truth,
    "ScalarAdd": operator.add,
    "ScalarSub": operator.sub,
    "ScalarMul": operator.mul,
    "ScalarDiv": operator.truediv,
    "ScalarFloorDiv": operator.floordiv,
    "Cast": _cast,
    "ScalarToTensor": _cast,
    "TupleToTensor": _cast,
    "ListToTensor": partial(_cast, dtype=int64),
    "Identity": mint.clone,
    "TensorMove": mint.clone,
    "Ones": partial(_with_dtype, ops.ones),
    "Zeros": partial(_with_dtype, ops.zeros),
    "BroadcastTo": ops.broadcast_to,
    "AddExt": partial(_with_alpha, mint.add),
    "AddScalar": partial(_with_alpha, mint.add),
    "SubExt": partial(_with_alpha, mint.sub),
    "SubScalar": partial(_with_alpha, mint.sub),
    "Muls": mint.mul,
    "Divs": mint.div,
    "PowTensorScalar": mint.pow,
    "RemainderTensorScalar": mint.remainder,
    "ClampScalar": mint.clamp,
    "ClampTensor": mint.clamp,
    "MatMulExt": mint.matmul,
    "BatchMatMulExt": mint.bmm,
    "SumExt": partial(_with_dtype, mint.sum),
    "MeanExt": partial(_with_dtype, mint.mean),
    "ProdExt": partial(_with_dtype, mint.prod),
    "CumsumExt": partial(_with_dtype, mint.cumsum),
    "Max": mint.max,
    "Min": mint.min,
    "MaxDim": mint.max,
    "MinDim": mint.min,
    "ArgMaxExt": mint.argmax,
    "ArgMinExt": mint.argmin,
    "FlattenExt": mint.flatten,
    "StackExt": mint.stack,
    "TransposeExtView": mint.transpose,
    "SplitTensor": mint.split,
    "SplitWithSize": mint.split,
    "Chunk": mint.chunk,
    "Narrow": mint.narrow,
    "IndexSelect": mint.index_select,
    "ExpandAs": Tensor.expand_as,
    "ViewAs": Tensor.view_as,
    "ScatterAddExt": mint.scatter_add,
    "Take": mint.take,
    "TrilExt": mint.tril,
    "ConstantPadND": _constant_pad,
    "SiLU": ops.silu,
    "GeluExt": _gelu,
    "EluExt": functional.elu,
    "LeakyReLUExt": functional.leaky_relu,
    "SoftplusExt": functional.softplus,
    "LogSoftmaxExt": partial(_with_dtype, functional.log_softmax),
    "Embedding": functional.embedding,
    "GroupNorm": partial(_first_result, functional.group_norm),
    "LayerNormExt": partial(_first_result, functional.layer_norm),
    "Conv2DExt": partial(_pairs, functional.conv2d),
    "AvgPool2D": partial(_pairs, functional.avg_pool2d),
    "MaxPoolWithMask": partial(_pairs, _max_pool),
    "AdaptiveAvgPool2DExt": functional.adaptive_avg_pool2d,
}


def in_present_names(call: Call) -> Call:
    return call._replace(operator=_RENAMED.get(call.operator, call.operator))


def function(name: str, attributes: dict[str, object], count: int) -> Callable[..., object]:
    """A primitive in `FUNCTIONS`, for a call with this many operands."""
    if name in _FORMER_ATTRIBUTES and count == 1:
        second = attributes[_FORMER_ATTRIBUTES[name]]
        return lambda x: FUNCTIONS[name](x, second)
    return FUNCTIONS[name]


def _setting(name: str, value: Any) -> Any:
    if name in _CODES and isinstance(value, int):
        return _CODES[name][value]
    if name == "output_padding" and isinstance(value, tuple):
        return value[-3:]
    if name in ("argmax_type", "pad_mode") and isinstance(value, str):
        return value.lower() if name == "pad_mode" else {"int32": _DTYPES[34], "int64": int64}[value]
    return value


def _parameters(method: Any) -> list[str]:
    return [name for name in inspect.signature(method).parameters if name not in ("self", "name")]


def operand_count(name: str) -> int:
    """How many operands of a primitive in `CLASSES` belong to the call."""
    return len(_parameters(getattr(ops, name).__call__))


def instantiate(name: str, attributes: dict[str, Any], settings: Sequence[Any]) -> Callable[..., Any]:
    """A primitive in `CLASSES`, from its attributes and the values of its last operands."""
    kind = getattr(ops, name)
    names = _parameters(kind.__init__)
    if len(settings) > len(names):
        raise TypeError(f"it has {len(settings)} settings")
    known = {_RENAMED_SETTINGS.get(key, key): value for key, value in attributes.items()} | attributes
    known |= zip(names, settings, strict=False)
    if known.get("is_training"):
        raise NotImplementedError(f"{name} in training mode")
    primitive: Callable[..., Any] = kind(**{key: _setting(key, known[key]) for key in names if key in known})
    return primitive
