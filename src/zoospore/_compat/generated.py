"""The names of `ops.auto_generate` that follow from a function of `mint` or a method of Tensor.

The class form of `sum` is `SumExt`; `sum_ext_op` is an instance of it, and `sum_ext` the function.
"""

import inspect
import re
from collections.abc import Callable, Iterator

from zoospore import mint, ops
from zoospore._compat import primitives
from zoospore._eager.operators.linalg import grouped, quantised
from zoospore._eager.operators.nn import gating, routing
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

Function = Callable[..., object]

#: Those that take their function's arguments in its order. The name, less `_VARIANT`, is the function's.
_CLASS_FORMS = """
    AcosExt AcoshExt AdaptiveAvgPool1D AdaptiveAvgPool2DExt AdaptiveAvgPool3DExt AddExt AddRmsNorm AddScalar
    Addbmm AddcdivExt AddcmulExt Addmm Addmv AllGatherMatmul AnyExt Arange ArgMaxExt ArgMinExt ArgSort AsinExt
    AsinhExt Atan2Ext AtanExt AvgPool1D AvgPool2D AvgPool3DExt Baddbmm BatchNormElemt
    BatchNormGatherStatsWithCounts BatchNormStats BincountExt BitwiseAndScalar BitwiseAndTensor BitwiseNot
    BitwiseOrScalar BitwiseOrTensor BitwiseXorScalar BitwiseXorTensor BroadcastToView Chunk ChunkView
    ClampScalar ClampTensor Clone Contiguous Conv1DExt Conv2DExt Conv3DExt ConvTranspose2D CumminExt CumsumExt
    DiagExt Dot Embedding Empty EmptyLike EqualExt Exp2 ExpandAs ExpandDimsView FFT FFT2 FFTFreq FFTN FFTShift
    FlattenExt FloorDivScalar FmodScalar FmodTensor Frac FullLike GeluExt GreaterEqualScalar HFFT HFFT2 HFFTN
    Hardtanh HistcExt IFFT IFFT2 IFFTN IFFTShift IHFFT IHFFT2 IHFFTN IRFFT IRFFT2 IRFFTN ImagView IndexAddExt
    IndexFillScalar IndexFillTensor IndexSelect IsNegInf KLDiv Kthvalue L1LossExt LeakyReLUExt LinSpaceExt
    Log10 Log2 LogAddExp LogAddExp2 LogSumExp MSELossExt MaskedFillScalar MatMulExt MatmulReduceScatter Max
    MaxUnpool2DExt MeanExt MedianExt Min MishExt Mm MoeTokenPermute MoeTokenUnpermute Mv
    Nansum Narrow NarrowView NewEmpty NewFull NewOnes NewZeros Norm OnesLikeExt Outer PixelShuffle
    PowScalarTensor PowTensorScalar ProdExt RFFT RFFT2 RFFTFreq RFFTN RealView RemainderScalarTensor
    RemainderTensorScalar RemainderTensorTensor Repeat RepeatInterleaveInt RepeatInterleaveTensor
    RingAttentionUpdate RotaryPositionEmbedding RotatedIou ScatterAddExt SeLUExt SelectExtView SiLU
    SoftplusExt SortExt SplitTensor SplitTensorView Std StdMean SubExt SubScalar SumExt Swiglu TExt Take
    Threshold TopkExt TraceExt TriangularSolve TrilExt UnstackExtView Var VarMean View ViewAs ZerosLikeExt
    InplaceAddExt InplaceAddmm InplaceClampScalar InplaceClampTensor InplaceCopy InplaceDiv InplaceErfinv
    InplaceExp InplaceFillDiagonal InplaceFillScalar InplaceFillTensor InplaceFloor InplaceFloorDivide
    InplaceIndexAddExt InplaceIndexCopy InplaceIndexFillScalar InplaceIndexFillTensor InplaceIndexPut
    InplaceLog InplaceMaskedFillScalar InplaceMaskedFillTensor InplaceMaskedScatter InplaceMul InplacePut
    InplaceRemainderTensorScalar InplaceRemainderTensorTensor InplaceScatterAdd InplaceSigmoid InplaceSign
    InplaceSubExt InplaceSubScalar InplaceTanh InplaceZero InplaceElu InplaceHardtanh InplaceReLU
    InplaceThreshold
"""
_VARIANT = re.compile(r"(?<=.)(Ext|View|Scalar|Tensor|Int)*$")
#: Class forms that are named otherwise than their functions.
_RENAMED: dict[str, Function] = {
    "Any": mint.any,
    "BatchMatMulExt": mint.bmm,
    "Col2ImExt": mint.nn.functional.fold,
    "Copy": mint.clone,
    "DivMod": mint.div,
    "Divs": mint.div,
    "EinsumExt": lambda equation, operands: mint.einsum(equation, *operands),
    "Im2ColExt": mint.nn.functional.unfold,
    "InplaceAddsExt": Tensor.add_,
    "InplaceDivMod": Tensor.div_,
    "InplaceDivMods": Tensor.div_,
    "InplaceDivs": Tensor.div_,
    "InplaceFloorDivides": Tensor.floor_divide_,
    "InplaceMuls": Tensor.mul_,
    "InplaceSiLU": lambda input: mint.nn.functional.silu(input, inplace=True),
    "MatrixInverseExt": mint.inverse,
    "MaxDim": mint.max,
    "MedianDim": mint.median,
    "MinDim": mint.min,
    "Muls": mint.mul,
    "SplitWithSize": mint.split,
    "SplitWithSizeView": mint.split,
}
#: Class forms of Ascend's fused operators, whose functions are in no public module.
_FUSED: dict[str, Function] = {
    "DynamicQuantExt": quantised.dynamic_quant_ext,
    "FusedAddTopKDiv": gating.fused_add_topk_div,
    "GroupedMatmulV2": grouped.grouped_matmul_v2,
    "GroupedMatmulV4": grouped.grouped_matmul_v4,
    "MoeComputeExpertTokens": routing.moe_compute_expert_tokens,
    "MoeFinalizeRouting": routing.moe_finalize_routing,
    "MoeGatingTopKSoftmax": gating.moe_gating_top_k_softmax,
    "MoeInitRouting": routing.moe_init_routing,
    "QuantV2": quantised.quant_v2,
}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", name).lower()


def _by_position(function: Function) -> Function:
    """`function`, with its keyword-only parameters open to positional arguments too."""
    parameters = inspect.signature(function).parameters.values()
    keywords = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    count = len(parameters) - len(keywords)

    def call(*args: object, **kwargs: object) -> object:
        surplus = args[count:]
        return function(*args[:count], **dict(zip(keywords[: len(surplus)], surplus, strict=True)), **kwargs)

    return call if keywords else function


def _class_form(name: str, function: Function) -> type[Primitive]:
    def __call__(self: Primitive, *args: object, **kwargs: object) -> object:
        return function(*args, **kwargs)

    return type(name, (Primitive,), {"__call__": __call__, "__module__": "zoospore.ops.auto_generate"})


def forms(kind: type, is_instance: bool) -> Iterator[object]:
    """A Primitive's default instance, or its function, which takes the inputs and then the attributes."""
    if not issubclass(kind, Primitive):
        return
    attributes = {} if kind.__init__ is Primitive.__init__ else inspect.signature(kind).parameters
    inputs = len(inspect.signature(kind.__call__).parameters) - 1

    def function(*args: object, **kwargs: object) -> object:
        settings = {name: value for name, value in kwargs.items() if name in attributes}
        named = {name: value for name, value in kwargs.items() if name not in attributes}
        return make(*args[inputs:], **settings)(*args[:inputs], **named)

    make: Callable[..., Primitive] = kind
    if attributes and not is_instance:
        yield function
    elif all(each.default is not each.empty for each in attributes.values()):
        yield kind()


def _functions(*modules: object) -> dict[str, Function]:
    """Of a name that several have, the last one's."""
    return {
        name: getattr(module, name)
        for module in modules
        for name in dir(module)
        if name.islower() and name[0] != "_" and callable(getattr(module, name))
    }


def extended_functions() -> dict[str, object]:
    """MindSpore defines `mint.norm` as `ops.function.math_func.norm_ext`, and so on."""
    functions = _functions(mint.linalg, mint.special, mint.nn.functional, mint)
    return {f"{name}_ext": function for name, function in functions.items()}


def names() -> dict[str, object]:
    """The classes, instances and functions that `ops.auto_generate` has beyond those of `ops`."""
    functions = _functions(Tensor, ops, mint.nn.functional, mint)
    spelled = {name.replace("_", ""): name for name in functions if not name.endswith("_")}
    spelled |= {"inplace" + name.replace("_", ""): name for name in functions if name.endswith("_")}
    forms = {kind: (_snake_case(kind), function) for kind, function in _RENAMED.items()}
    forms |= {kind: (function.__name__, function) for kind, function in _FUSED.items()}
    for kind in _CLASS_FORMS.split():
        stem = _VARIANT.sub("", kind, 1)
        name = spelled[stem.lower()]
        start = "inplace_" + name[:-1] if name.endswith("_") else name
        forms[kind] = (_snake_case(start + kind.removeprefix(stem)), functions[name])
    found = extended_functions() | {kind: getattr(primitives, kind) for kind in primitives.__all__}
    for kind, (name, function) in forms.items():
        positional = _by_position(function)
        made = _class_form(kind, positional)
        found |= {kind: made, f"{name}_op": made(), name: positional}
    return {name: value for name, value in found.items() if name not in ops.__all__}
