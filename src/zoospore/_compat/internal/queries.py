"""Primitives that ask about a value's type or shape, or that pass it on as it is."""

from collections.abc import Sequence

from zoospore import ops
from zoospore._compat.internal.forms import primitive
from zoospore._core import checks, dtypes, value_types
from zoospore._core.dtypes import Type
from zoospore._core.holder import unwrap
from zoospore._eager.autodiff.gradients import get_grad
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "CheckBprop", "ConvertToDynamic", "Format", "GetGrad",
    "GpuConvertToDynamicShape", "IsConstant", "IsInstance", "IsParameter", "IsSubClass", "Load",
    "MixedPrecisionCast", "SameTypeShape", "SliceGetItem", "TensorMove", "TopTypeof",
]
# fmt: on


class ConvertToDynamic(Primitive):
    """The input. In MindSpore it hides the shape from the compiler; here a size is open once it varies."""

    def __init__(self, is_dynamic_rank: bool = False) -> None:
        super().__init__()
        self.is_dynamic_rank = is_dynamic_rank

    def __call__(self, input: Tensor) -> Tensor:
        unwrap(self.name, input)
        return input


class GpuConvertToDynamicShape(ConvertToDynamic):
    def __init__(self) -> None:
        super().__init__()


@primitive
def Load(variable: Tensor, monad: object = None) -> Tensor:
    """The present values, which later writes leave alone."""
    return ops.deepcopy(variable)


@primitive
def TensorMove(x: Tensor) -> Tensor:
    return ops.deepcopy(x)


@primitive
def IsConstant(x: object) -> bool:
    return ops.isconstant(x)


@primitive
def IsParameter(x: object) -> bool:
    return isinstance(x, Parameter)


@primitive
def TopTypeof(x: object) -> Type:
    """The kind of a value, with no element type or width."""
    if isinstance(x, Tensor):
        return value_types.tensor_type
    if isinstance(x, int | float) and not isinstance(x, bool):
        return dtypes.int_ if isinstance(x, int) else dtypes.float_
    return ops.typeof(x)


def _is_subtype(operator: str, kind: Type, general: Type) -> bool:
    if not isinstance(kind, Type) or not isinstance(general, Type):
        raise TypeError(f"For '{operator}', expected types of MindSpore, but got {kind!r} and {general!r}.")
    is_family = general in (dtypes.number, dtypes.int_, dtypes.uint, dtypes.float_, value_types.tensor_type)
    return isinstance(kind, type(general)) if is_family else kind == general


@primitive
def IsSubClass(sub_type: Type, type_: Type) -> bool:
    return _is_subtype("IsSubClass", sub_type, type_)


@primitive
def IsInstance(inst: object, type_: Type) -> bool:
    return _is_subtype("IsInstance", ops.typeof(inst), type_)


def _check_alike(operator: str, x: Tensor, y: Tensor) -> None:
    checks.same_dtype(operator, unwrap(operator, x), unwrap(operator, y))
    if x.shape != y.shape:
        raise ValueError(f"For '{operator}', the shapes must be equal, but got {x.shape} and {y.shape}.")


@primitive
def SameTypeShape(x: Tensor, y: Tensor) -> Tensor:
    _check_alike("SameTypeShape", x, y)
    return x


class CheckBprop(Primitive):
    """The gradients, if each has the dtype and shape of its input."""

    def __init__(self, prim_to_check: str = "") -> None:
        super().__init__()
        self.prim_to_check = prim_to_check

    def __call__(self, gradients: Sequence[Tensor], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        name = self.prim_to_check or self.name
        if len(gradients) < len(inputs):
            raise ValueError(f"For '{name}', there are {len(gradients)} gradients for {len(inputs)} inputs.")
        for gradient, value in zip(gradients, inputs, strict=False):
            if isinstance(value, Tensor):
                _check_alike(name, gradient, value)
        return gradients


@primitive
def SliceGetItem(slice_value: slice, value: str) -> object:
    if not isinstance(slice_value, slice):
        raise TypeError(f"For 'SliceGetItem', expected a slice, but got {type(slice_value).__name__}.")
    bound = getattr(slice_value, checks.one_of("SliceGetItem", "value", value, ("start", "stop", "step")))
    return bound.item() if isinstance(bound, Tensor) and bound.ndim else bound


@primitive
def Format(text: str, *args: object, **kwargs: object) -> str:
    return text.format(*args, **kwargs)


@primitive
def MixedPrecisionCast(dst_dtype: Type, x: object) -> object:
    return ops.mixed_precision_cast(dst_dtype, x)


@primitive
def GetGrad(gradients: object, x: int | Parameter) -> object:
    return get_grad(gradients, x)
