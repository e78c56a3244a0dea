"""`mindspore.numpy`: element-wise functions, each against NumPy's of the same name."""

from functools import partial

import numpy as np
from operators.record import Op, binary, case, positive, real, unary, uniform, whole


def alike(kind, names, *arguments, **fields):
    """A record for each name. `a=b` is one function with two names."""
    return [
        kind(" ".join(f"numpy.{n}" for n in spellings), getattr(np, spellings[0]), *arguments, **fields)
        for spellings in (word.split("=") for word in names.split())
    ]


def counts(*shape):
    return whole(*shape) + 1


def special(*shape):
    return np.resize(np.array([np.nan, np.inf, -np.inf, -0.0, 1, -2], np.float32), shape)


RECORDS = [
    *alike(unary, "absolute=abs=fabs negative positive square cbrt sign floor ceil trunc=fix rint"),
    *alike(unary, "exp exp2 expm1 sin cos arctan sinh cosh tanh arcsinh deg2rad=radians rad2deg"),
    *alike(unary, "sqrt reciprocal log log2 log10 log1p", positive),
    *alike(unary, "tan arcsin arccos arctanh", partial(uniform, -0.8, 0.8)),
    unary("numpy.arccosh", np.arccosh, lambda *shape: positive(*shape) + 1),
    unary("numpy.invert numpy.bitwise_not", np.invert, whole),
    unary("numpy.logical_not", np.logical_not, whole, dtype=np.bool_),
    *alike(unary, "isnan isinf isfinite isposinf isneginf", special, "no_gradient", dtype=np.bool_),
    unary("numpy.signbit", np.signbit, real, "no_gradient", dtype=np.bool_),
    case("numpy.around numpy.round", lambda x: np.around(x, 1), 1),
    case("numpy.clip", lambda x: np.clip(x, -0.5, [0, 1, 2]), -0.5, [0.0, 1.0, 2.0]),
    *alike(binary, "add subtract multiply maximum minimum copysign heaviside hypot arctan2"),
    *alike(binary, "logaddexp logaddexp2"),
    *alike(binary, "divide=true_divide floor_divide remainder=mod fmod power float_power", positive),
    *alike(binary, "gcd lcm bitwise_and bitwise_or bitwise_xor", counts),
    *alike(binary, "equal not_equal less less_equal greater greater_equal", whole, dtype=np.bool_),
    *alike(binary, "logical_and logical_or logical_xor", partial(whole, below=2), dtype=np.bool_),
    Op("numpy.divmod", np.divmod, (whole(2, 3) - 4, counts(3))),
    Op(
        "numpy.isclose",
        lambda x, y: np.isclose(x, y, 0.2, 0.5),
        (real(2, 3), real(3)),
        lambda op, x, y: op(x, y, 0.2, 0.5),
        np.bool_,
        "no_gradient",
    ),
    Op(
        "numpy.array_equal numpy.array_equiv",
        lambda x: (True, False, False),
        (whole(2, 3),),
        lambda op, x: (op(x, x), op(x, x + 1), op(x, x.T)),
        np.bool_,
    ),
]
