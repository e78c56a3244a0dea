"""Element-wise functions of the stored values of a matrix in compressed-row form. The rest stays zero."""

from collections.abc import Callable

from zoospore._eager.operators.math import mathematics
from zoospore._eager.operators.nn import activation
from zoospore._eager.tensor.sparse import CSRTensor, expect
from zoospore._eager.tensor.tensor import Tensor


def _map(operator: str, kernel: Callable[[Tensor], Tensor], x: CSRTensor) -> CSRTensor:
    return expect(operator, x, CSRTensor)._with_values(kernel(x.values))


def csr_abs(x: CSRTensor) -> CSRTensor:
    """The absolute value of each stored value."""
    return _map("csr_abs", mathematics.abs, x)


def csr_acos(x: CSRTensor) -> CSRTensor:
    """The inverse cosine of each stored value."""
    return _map("csr_acos", mathematics.acos, x)


def csr_acosh(x: CSRTensor) -> CSRTensor:
    """The inverse hyperbolic cosine of each stored value."""
    return _map("csr_acosh", mathematics.acosh, x)


def csr_asin(x: CSRTensor) -> CSRTensor:
    """The inverse sine of each stored value."""
    return _map("csr_asin", mathematics.asin, x)


def csr_asinh(x: CSRTensor) -> CSRTensor:
    """The inverse hyperbolic sine of each stored value."""
    return _map("csr_asinh", mathematics.asinh, x)


def csr_atan(x: CSRTensor) -> CSRTensor:
    """The inverse tangent of each stored value."""
    return _map("csr_atan", mathematics.atan, x)


def csr_atanh(x: CSRTensor) -> CSRTensor:
    """The inverse hyperbolic tangent of each stored value."""
    return _map("csr_atanh", mathematics.atanh, x)


def csr_ceil(x: CSRTensor) -> CSRTensor:
    """The ceiling of each stored value."""
    return _map("csr_ceil", mathematics.ceil, x)


def csr_cos(x: CSRTensor) -> CSRTensor:
    """The cosine of each stored value."""
    return _map("csr_cos", mathematics.cos, x)


def csr_cosh(x: CSRTensor) -> CSRTensor:
    """The hyperbolic cosine of each stored value."""
    return _map("csr_cosh", mathematics.cosh, x)


def csr_exp(x: CSRTensor) -> CSRTensor:
    """The exponential of each stored value."""
    return _map("csr_exp", mathematics.exp, x)


def csr_expm1(x: CSRTensor) -> CSRTensor:
    """`exp(value) - 1` for each stored value."""
    return _map("csr_expm1", mathematics.expm1, x)


def csr_floor(x: CSRTensor) -> CSRTensor:
    """The floor of each stored value."""
    return _map("csr_floor", mathematics.floor, x)


def csr_inv(x: CSRTensor) -> CSRTensor:
    """The reciprocal of each stored value."""
    return _map("csr_inv", mathematics.reciprocal, x)


def csr_isfinite(x: CSRTensor) -> CSRTensor:
    """The test for being finite for each stored value."""
    return _map("csr_isfinite", mathematics.isfinite, x)


def csr_isinf(x: CSRTensor) -> CSRTensor:
    """The test for infinity for each stored value."""
    return _map("csr_isinf", mathematics.isinf, x)


def csr_isnan(x: CSRTensor) -> CSRTensor:
    """The test for NaN for each stored value."""
    return _map("csr_isnan", mathematics.isnan, x)


def csr_log(x: CSRTensor) -> CSRTensor:
    """The natural logarithm of each stored value."""
    return _map("csr_log", mathematics.log, x)


def csr_log1p(x: CSRTensor) -> CSRTensor:
    """`log(1 + value)` for each stored value."""
    return _map("csr_log1p", mathematics.log1p, x)


def csr_neg(x: CSRTensor) -> CSRTensor:
    """The negative of each stored value."""
    return _map("csr_neg", mathematics.neg, x)


def csr_relu(x: CSRTensor) -> CSRTensor:
    """`max(value, 0)` for each stored value."""
    return _map("csr_relu", activation.relu, x)


def csr_relu6(x: CSRTensor) -> CSRTensor:
    """`min(max(value, 0), 6)` for each stored value."""
    return _map("csr_relu6", activation.relu6, x)


def csr_round(x: CSRTensor) -> CSRTensor:
    """The nearest whole number to each stored value."""
    return _map("csr_round", mathematics.round, x)


def csr_sigmoid(x: CSRTensor) -> CSRTensor:
    """The logistic function of each stored value."""
    return _map("csr_sigmoid", activation.sigmoid, x)


def csr_sin(x: CSRTensor) -> CSRTensor:
    """The sine of each stored value."""
    return _map("csr_sin", mathematics.sin, x)


def csr_sinh(x: CSRTensor) -> CSRTensor:
    """The hyperbolic sine of each stored value."""
    return _map("csr_sinh", mathematics.sinh, x)


def csr_softsign(x: CSRTensor) -> CSRTensor:
    """`value / (1 + abs(value))` for each stored value."""
    return _map("csr_softsign", activation.softsign, x)


def csr_sqrt(x: CSRTensor) -> CSRTensor:
    """The square root of each stored value."""
    return _map("csr_sqrt", mathematics.sqrt, x)


def csr_square(x: CSRTensor) -> CSRTensor:
    """The square of each stored value."""
    return _map("csr_square", mathematics.square, x)


def csr_tan(x: CSRTensor) -> CSRTensor:
    """The tangent of each stored value."""
    return _map("csr_tan", mathematics.tan, x)


def csr_tanh(x: CSRTensor) -> CSRTensor:
    """The hyperbolic tangent of each stored value."""
    return _map("csr_tanh", mathematics.tanh, x)
