"""`mindspore.numpy`: reductions, products, calculus, sets, histograms and Fourier transforms."""

import numpy as np
import scipy.fft
from operators.families.numpy_arrays import NO_GRADIENT, like, shaped
from operators.record import Op, case, mask, positive, real, whole
from scipy.integrate import trapezoid

GAPPED = np.array([[1, np.nan, 3, 0.5], [np.nan, -2, 5, 4]], np.float32)
RISING = np.array([-1, 0, 0.5, 2], np.float32)


def pair(name, left, right, *settings, **keywords):
    return like(name, lambda op, x, y: op(x, y, *settings, **keywords), real(*left), real(*right))


def counted(name, call, *inputs, **fields):
    return like(name, call, *inputs, traits="no_gradient no_vmap", **fields)


def of_sets(name, call, **fields):
    return like(name, call, whole(2, 4), whole(5), traits="sized_by_values", **fields)


def transform(name, reference, *settings, dtype):
    inputs, call = (real(3, 4),), lambda op, x: op(x, *settings)
    traits = "no_gradient float32_only"
    differs = "It gives a real result of another shape." if name == "ihfftn" else ""
    return Op(
        f"numpy.fft.{name}", lambda x: reference(x, *settings), inputs, call, dtype, traits, differs=differs
    )


def transforms(stem, dtype):
    forms = {"": (5, 0, "ortho"), "2": ((2, 6),), "n": (None, (1, 0), "forward")}
    return [
        transform(stem + form, getattr(scipy.fft, stem + form), *settings, dtype=dtype)
        for form, settings in forms.items()
    ]


RECORDS = [
    shaped("sum", (0, 2), keepdims=True, initial=2),
    shaped("mean", 1, keepdims=True),
    like("average", lambda op, x, w: op(x, 1, w, True), real(2, 3, 4), positive(3)),
    shaped("var", 1, ddof=1),
    shaped("std", (0, 2), keepdims=True),
    like("amax max", lambda op, x, m: op(x, 1, initial=-1, where=m), real(3, 4), mask(4)),
    shaped("amin min", (0, 1)),
    shaped("ptp", 1),
    like("argmax", lambda op, x: op(x, 1), whole(3, 4), dtype=np.int64),
    like("argmin", lambda op, x: op(x), whole(3, 4)),
    like("count_nonzero", lambda op, x: op(x, 0), whole(3, 4, below=2)),
    case("numpy.sometrue", lambda x: x.any(1), 1, x=mask(4, 2)),
    shaped("cumsum"),
    shaped("cumprod", 1),
    *[
        like(name, lambda op, x: op(x, 1), GAPPED)
        for name in ("nansum", "nancumsum", "nanmean", "nanmax", "nanmin")
    ],
    *[
        like(name, lambda op, x: op(x, 1, ddof=1, keepdims=True), GAPPED, differs="Its gradient is NaN.")
        for name in ("nanvar", "nanstd")
    ],
    pair("matmul", (2, 3, 4), (4,)),
    pair("dot", (2, 3), (4, 3, 2)),
    pair("inner", (2, 3), (4, 3)),
    pair("outer", (2, 2), (3,)),
    pair("kron", (2, 2), (3,)),
    pair("tensordot", (2, 3, 4), (3, 2), ([1, 0], [0, 1])),
    pair("cross", (3, 2), (3, 1), axis=0),
    Op(
        "numpy.multi_dot",
        lambda *factors: np.linalg.multi_dot(factors),
        (real(4, 2), real(2, 5), real(5, 3), real(3)),
        lambda op, *factors: op(factors),
    ),
    case("numpy.matrix_power", lambda x: np.linalg.matrix_power(x, 3), 3, x=real(2, 2)),
    shaped("trace", 1, 1, 2),
    case("numpy.norm", lambda x: np.linalg.norm(x, 1, (0, 2), True), 1, (0, 2), True),
    like("convolve", lambda op, x, y: op(x, y, "same"), real(4), real(6), differs=NO_GRADIENT),
    pair("correlate", (4,), (6,), "same"),
    like("cov", lambda op, x, y, w: op(x, y, False, aweights=w), real(5, 2), real(5), positive(5)),
    shaped("corrcoef", shape=(3, 5)),
    shaped("diff", 2, 1, 0.5, 1),
    shaped("ediff1d", [1, 2], 3, shape=(2, 2)),
    shaped("gradient", 2.0, 0.5, shape=(3, 4)),
    case("numpy.trapz", lambda y: trapezoid(y, dx=0.5, axis=1), None, 0.5, 1),
    like("unwrap", lambda op, x: op(x * 5, axis=0), real(6, 2), tolerance=1e-4),
    like("interp", lambda op, x, xp, fp: op(x, xp, fp, -9), real(3, 4), RISING, real(4)),
    *[pair(name, (2,), (4,)) for name in ("polyadd", "polysub", "polyval")],
    like("polymul", lambda op, p, q: op(p, q), real(2), real(4), differs=NO_GRADIENT),
    shaped("polyder", 2, shape=(5,)),
    shaped("polyint", 2, [1, 2], shape=(3,)),
    counted("searchsorted", lambda op, a, v: op(a, v, "right"), RISING, real(2, 3), dtype=np.int32),
    counted("digitize", lambda op, x, b: (op(x, b), op(x, -b, True)), real(5), RISING, dtype=np.int32),
    like("isin", lambda op, x, y: op(x, y, invert=True), whole(2, 4), whole(5), dtype=np.bool_),
    Op("numpy.in1d", lambda x, y: np.isin(x.ravel(), y), (whole(2, 4), whole(5)), dtype=np.bool_),
    case(
        "numpy.unique",
        lambda _: (np.array([3, 1, 2]), np.array([0, 1, 0, 2])),
        True,
        x=np.array([[3, 1], [3, 2]], np.int32),
        traits="sized_by_values",
    ),
    of_sets("intersect1d", lambda op, x, y: op(x, y, return_indices=True)),
    of_sets("setdiff1d", lambda op, x, y: op(x, y)),
    Op(
        "numpy.bincount",
        lambda x, w: np.bincount(x, w, 9)[:6],
        (whole(10), real(10)),
        lambda op, x, w: op(x, w, length=6),
    ),
    counted(
        "histogram", lambda op, x, w: op(x, 3, (-1, 1), weights=w, density=True), real(2, 6), positive(2, 6)
    ),
    counted("histogram_bin_edges", lambda op, x: op(x, 3), real(6)),
    counted("histogram2d", lambda op, x, y: op(x, y, (2, 3), density=True), real(9), real(9)),
    counted("histogramdd", lambda op, x: op(x, (2, [-1.0, 0.0, 2.0])), real(9, 2)),
    *[record for stem in ("fft", "ifft", "rfft", "ihfft") for record in transforms(stem, np.complex64)],
    *[record for stem in ("irfft", "hfft") for record in transforms(stem, np.float32)],
    case("numpy.fft.fftshift", lambda x: np.fft.fftshift(x, 1), 1),
    case("numpy.fft.ifftshift", np.fft.ifftshift),
    Op("numpy.fft.fftfreq", lambda: np.fft.fftfreq(5, 0.5), (), lambda op: op(5, 0.5)),
    Op("numpy.fft.rfftfreq", lambda: np.fft.rfftfreq(5, 0.5), (), lambda op: op(5, 0.5)),
]
