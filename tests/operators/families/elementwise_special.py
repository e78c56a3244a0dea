"""Special functions."""

import numpy as np
from operators.elementwise_inputs import everywhere, inplace, within_one
from operators.record import Op, binary, positive, unary, uniform
from scipy import special


def positives(*shape):
    return uniform(0.2, 7, *shape)


def both_signs(*shape):
    return uniform(-4, 4, *shape)


def fractions(*shape):
    return uniform(0.05, 0.95, *shape)


def bessel(name, make):
    return unary(f"ops.bessel_{name} ops.Bessel{name.capitalize()}", getattr(special, name), make)


def limited_logit(x):
    return special.logit(x.clip(0.2, 0.8))


RECORDS = [
    unary(f"{everywhere('erf')} ops.Erf", special.erf),
    unary(f"{everywhere('erfc')} mint.special.erfc ops.Erfc", special.erfc),
    unary(f"{everywhere('erfinv')} ops.Erfinv", special.erfinv, within_one),
    inplace("Tensor.erfinv_ ops.erfinv_", special.erfinv, make=within_one),
    unary(f"{everywhere('sinc')} mint.special.sinc ops.Sinc", np.sinc),
    unary("ops.logit Tensor.logit ops.Logit", special.logit, fractions),
    unary("Tensor.logit ops.logit", limited_logit, fractions, call=lambda op, x: op(x, 0.2)),
    unary("ops.Logit", limited_logit, fractions, attributes=(0.2,)),
    unary("ops.lgamma Tensor.lgamma ops.Lgamma", special.gammaln, positives),
    unary("ops.digamma Tensor.digamma ops.Digamma", special.digamma, positives),
    *(
        Op("ops.polygamma ops.Polygamma", special.polygamma, (np.array(order), positives(5)))
        for order in (0, 1, 2)
    ),
    unary(
        "ops.mvlgamma Tensor.mvlgamma",
        lambda x: special.multigammaln(x + 1, 3),
        positive,
        call=lambda op, x: op(x + 1, 3),
    ),
    unary("ops.Mvlgamma", lambda x: special.multigammaln(x, 2), positive, attributes=(2,)),
    Op(
        "ops.zeta ops.Zeta",
        special.zeta,
        (uniform(1.5, 4, 6), positive(6)),
        differs="It has no gradient for the exponent.",
    ),
    binary("ops.igamma Tensor.igamma ops.Igamma", special.gammainc, positives),
    binary("ops.igammac Tensor.igammac ops.Igammac", special.gammaincc, positives),
    Op(
        "ops.Betainc",
        special.betainc,
        (positives(6), positives(6), fractions(6)),
        differs="It has no gradient for the shapes.",
    ),
    unary("ops.i0 Tensor.i0", special.i0),
    *(bessel(name, both_signs) for name in ("i0", "i0e", "i1", "i1e", "j0", "j1")),
    *(bessel(name, positives) for name in ("k0", "k0e", "k1", "k1e", "y0", "y1")),
]
