"""Element-wise functions of the stored values of a matrix in coordinate form. The rest stays zero."""

from collections.abc import Callable

from zoospore._eager.operators.math import mathematics
from zoospore._eager.operators.nn import activation
from zoospore._eager.tensor.sparse import COOTensor, expect
from zoospore._eager.tensor.tensor import Tensor


def _map(operator: str, kernel: Callable[[Tensor], Tensor], x: COOTensor) -> COOTensor:
    return expect(operator, x, COOTensor)._with_values(kernel(x.values))


def coo_abs(x: COOTensor) -> COOTensor:
    """The absolute value of each stored value."""
    return _map("coo_abs", mathematics.abs, x)


def coo_acos(x: COOTensor) -> COOTensor:
    """The inverse cosine of each stored value."""
    return _map("coo_acos", mathematics.acos, x)


def coo_acosh(x: COOTensor) -> COOTensor:
    """The inverse hyperbolic cosine of each stored value."""
    return _map("coo_acosh", mathematics.acosh, x)


def coo_asin(x: COOTensor) -> COOTensor:
    """The inverse sine of each stored value."""
    return _map("coo_asin", mathematics.asin, x)


def coo_asinh(x: COOTensor) -> COOTensor:
    """The inverse hyperbolic sine of each stored value."""
    return _map("coo_asinh", mathematics.asinh, x)


def coo_atan(x: COOTensor) -> COOTensor:
    """The inverse tangent of each stored value."""
    return _map("coo_atan", mathematics.atan, x)


def coo_atanh(x: COOTensor) -> COOTensor:
    """The inverse hyperbolic tangent of each stored value."""
    return _map("coo_atanh", mathematics.atanh, x)


def coo_ceil(x: COOTensor) -> COOTensor:
    """The ceiling of each stored value."""
    return _map("coo_ceil", mathematics.ceil, x)


def coo_cos(x: COOTensor) -> COOTensor:
    """The cosine of each stored value."""
    return _map("coo_cos", mathematics.cos, x)


def coo_cosh(x: COOTensor) -> COOTensor:
    """The hyperbolic cosine of each stored value."""
    return _map("coo_cosh", mathematics.cosh, x)


def coo_exp(x: COOTensor) -> COOTensor:
    """The exponential of each stored value."""
    return _map("coo_exp", mathematics.exp, x)


def coo_expm1(x: COOTensor) -> COOTensor:
    """`exp(value) - 1` for each stored value."""
    return _map("coo_expm1", mathematics.expm1, x)


def coo_floor(x: COOTensor) -> COOTensor:
    """The floor of each stored value."""
    return _map("coo_floor", mathematics.floor, x)


def coo_inv(x: COOTensor) -> COOTensor:
    """The reciprocal of each stored value."""
    return _map("coo_inv", mathematics.reciprocal, x)


def coo_isfinite(x: COOTensor) -> COOTensor:
    """The test for being finite for each stored value."""
    return _map("coo_isfinite", mathematics.isfinite, x)


def coo_isinf(x: COOTensor) -> COOTensor:
    """The test for infinity for each stored value."""
    return _map("coo_isinf", mathematics.isinf, x)


def coo_isnan(x: COOTensor) -> COOTensor:
    """The test for NaN for each stored value."""
    return _map("coo_isnan", mathematics.isnan, x)


def coo_log(x: COOTensor) -> COOTensor:
    """The natural logarithm of each stored value."""
    return _map("coo_log", mathematics.log, x)


def coo_log1p(x: COOTensor) -> COOTensor:
    """`log(1 + value)` for each stored value."""
    return _map("coo_log1p", mathematics.log1p, x)


def coo_neg(x: COOTensor) -> COOTensor:
    """The negative of each stored value."""
    return _map("coo_neg", mathematics.neg, x)


def coo_relu(x: COOTensor) -> COOTensor:
    """`max(value, 0)` for each stored value."""
    return _map("coo_relu", activation.relu, x)


def coo_relu6(x: COOTensor) -> COOTensor:
    """`min(max(value, 0), 6)` for each stored value."""
    return _map("coo_relu6", activation.relu6, x)


def coo_round(x: COOTensor) -> COOTensor:
    """The nearest whole number to each stored value."""
    return _map("coo_round", mathematics.round, x)


def coo_sigmoid(x: COOTensor) -> COOTensor:
    """The logistic function of each stored value."""
    return _map("coo_sigmoid", activation.sigmoid, x)


def coo_sin(x: COOTensor) -> COOTensor:
    """The sine of each stored value."""
    return _map("coo_sin", mathematics.sin, x)


def coo_sinh(x: COOTensor) -> COOTensor:
    """The hyperbolic sine of each stored value."""
    return _map("coo_sinh", mathematics.sinh, x)


def coo_softsign(x: COOTensor) -> COOTensor:
    """`value / (1 + abs(value))` for each stored value."""
    return _map("coo_softsign", activation.softsign, x)


def coo_sqrt(x: COOTensor) -> COOTensor:
    """The square root of each stored value."""
    return _map("coo_sqrt", mathematics.sqrt, x)


def coo_square(x: COOTensor) -> COOTensor:
    """The square of each stored value."""
    return _map("coo_square", mathematics.square, x)


def coo_tan(x: COOTensor) -> COOTensor:
    """The tangent of each stored value."""
    return _map("coo_tan", mathematics.tan, x)


def coo_tanh(x: COOTensor) -> COOTensor:
    """The hyperbolic tangent of each stored value."""
    return _map("coo_tanh", mathematics.tanh, x)
