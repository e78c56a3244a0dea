"""What the records of element-wise operators share."""

import numpy as np
from operators.record import Op, mask, real, uniform, whole


def everywhere(*names):
    """Each name as a function of `ops` and `mint`, and as a method."""
    return " ".join(f"{owner}.{name}" for name in names for owner in ("ops", "Tensor", "mint"))


def within_one(*shape):
    return uniform(-0.9, 0.9, *shape)


def signed(*shape):
    """Integers of both signs, without zero."""
    return (whole(*shape) + 1) * np.where(mask(*shape), 1, -1).astype(np.int32)


def with_ties(*shape):
    return whole(*shape, below=3).astype(np.float32)


def non_finite(*shape):
    return np.resize(np.array([1.5, np.nan, np.inf, -np.inf, 0, -2, 7], np.float32), shape)


def inplace(names, reference, *settings, make=real, differs="", **keywords):
    def call(op, x):
        op(x, *settings, **keywords)
        return x

    return Op(names, reference, (make(3, 5),), call, traits="writes", differs=differs)
