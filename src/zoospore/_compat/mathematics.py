"""The Primitives of mathematics and linear algebra that `ops` does not list."""

from zoospore import mint, numpy, ops
from zoospore._core import checks
from zoospore._core.dtypes import Type, int32, int64
from zoospore._eager.operators.linalg import contractions, factorizations, solvers
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.math.fourier import Sizes
from zoospore._eager.operators.math.reduction import Axes
from zoospore._eager.operators.math.signals import cosine_transform
from zoospore._eager.tensor.tensor import Tensor
from zoospore.mint.linalg import qr, vector_norm
from zoospore.ops import Primitive
from zoospore.scipy import linalg

# fmt: off
__all__ = [
    "DCT", "DCTN", "IDCT", "IDCTN", "LU", "QR", "AddV2", "Correlate", "DivMods", "LinalgQr",
    "LinalgVectorNorm", "LpNormV2", "LstsqV2", "Lu", "SelfAdjointEig", "Shift", "SolveTriangular", "TraceV2",
    "TridiagonalSolve", "XLogYScalarOther", "XLogYScalarSelf", "correlate", "linalg_qr", "solve_triangular",
]
# fmt: on


class AddV2(ops.Add):
    pass


class DivMods(Primitive):
    def __call__(self, input: Tensor, other: Operand, rounding_mode: str | None = None) -> Tensor:
        return mint.div(input, other, rounding_mode=rounding_mode)


class XLogYScalarSelf(Primitive):
    def __call__(self, input: Operand, other: Operand) -> Tensor:
        return mint.xlogy(input, other)


class XLogYScalarOther(XLogYScalarSelf):
    pass


class Correlate(Primitive):
    def __init__(self, pad_mode: str = "valid") -> None:
        super().__init__()
        self.pad_mode = checks.one_of(self.name, "pad_mode", pad_mode, ("valid", "same", "full"))

    def __call__(self, a: Tensor, v: Tensor) -> Tensor:
        return numpy.correlate(a, v, self.pad_mode)


class DCT(Primitive):
    _inverse = False

    def __call__(
        self, x: Tensor, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None
    ) -> Tensor:
        return cosine_transform(self.name, x, type, n, axis, norm, self._inverse)


class IDCT(DCT):
    _inverse = True


class DCTN(Primitive):
    _inverse = False

    def __call__(
        self, x: Tensor, type: int = 2, s: Sizes = None, axes: Sizes = None, norm: str | None = None
    ) -> Tensor:
        return cosine_transform(self.name, x, type, s, axes, norm, self._inverse)


class IDCTN(DCTN):
    _inverse = True


class TraceV2(Primitive):
    def __call__(
        self, input: Tensor, offset: int = 0, axis1: int = 1, axis2: int = 0, dtype: Type | None = None
    ) -> Tensor:
        return contractions.diagonal_sum(input, offset, axis1, axis2, dtype)


class LinalgVectorNorm(Primitive):
    def __call__(
        self, x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, dtype: Type | None = None
    ) -> Tensor:
        return vector_norm(x, ord, dim, keepdim, dtype=dtype)


class LpNormV2(Primitive):
    def __call__(
        self, input: Tensor, p: float = 2, dim: Axes = None, keepdim: bool = False, epsilon: float = 1e-12
    ) -> Tensor:
        return vector_norm(input, p, dim, keepdim).clamp(min=epsilon)


class LinalgQr(Primitive):
    def __call__(self, A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
        return qr(A, mode)


class Lu(Primitive):
    """The packed factors of square matrices, and the order of the rows that they multiply to."""

    def __init__(self, output_idx_type: Type) -> None:
        super().__init__()
        if output_idx_type not in (int32, int64):
            raise TypeError(f"For 'Lu', 'output_idx_type' must be Int32 or Int64, but got {output_idx_type}.")
        self.output_idx_type = output_idx_type

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        factorizations.square(self.name, input)
        packed, pivots = linalg.lu_factor(input)
        return packed, linalg.lu_pivots_to_permutation(pivots, input.shape[-1]).astype(self.output_idx_type)


class LU(Primitive):
    """The packed factors, the pivots counted from 0, and the permutation matrix."""

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        packed, pivots = factorizations.lu_factor(x)
        order = linalg.lu_pivots_to_permutation(pivots - 1, x.shape[-2])
        return packed, pivots - 1, (order.unsqueeze(-2) == mint.arange(x.shape[-2])[:, None]).astype(int32)


class QR(Primitive):
    def __init__(self, mode: str = "full") -> None:
        super().__init__()
        self.mode = checks.one_of(self.name, "mode", mode, ("full", "r", "economic"))

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return factorizations.qr(x, "reduced" if self.mode == "economic" else "complete")


class Shift(Primitive):
    """Moves the elements along an axis, and fills the places that they leave."""

    def __init__(self, periods: int = 1, axis: int = -1) -> None:
        super().__init__()
        self.periods = checks.integer(self.name, "periods", periods)
        self.axis = checks.integer(self.name, "axis", axis)

    def __call__(self, x: Tensor, fill_value: Operand) -> Tensor:
        axis = checks.axis(self.name, self.axis, x.ndim)
        source = (mint.arange(x.shape[axis]) - self.periods).reshape(-1, *[1] * (x.ndim - axis - 1))
        is_inside = (source >= 0) & (source < x.shape[axis])
        return mint.where(is_inside, mint.roll(x, self.periods, axis), Tensor(fill_value, x.dtype))


class SelfAdjointEig(Primitive):
    def __init__(self, compute_v: bool = True) -> None:
        super().__init__()
        self.compute_v = compute_v

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        values, vectors = factorizations.eigh(x)
        return values.astype(vectors.dtype), vectors if self.compute_v else ops.zeros(0, vectors.dtype)


class LstsqV2(Primitive):
    def __call__(
        self, A: Tensor, B: Tensor, driver: str | None = None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return linalg.lstsq(A, B, None, driver)


class SolveTriangular(Primitive):
    def __call__(
        self, a: Tensor, b: Tensor, trans: int = 0, lower: bool = False, unit_diagonal: bool = False
    ) -> Tensor:
        return linalg.solve_triangular(a, b, trans, lower, unit_diagonal)


class TridiagonalSolve(Primitive):
    """It always pivots, which changes only the rounding of a system that needs no pivots."""

    def __init__(self, partial_pivoting: bool = True) -> None:
        super().__init__()
        self.partial_pivoting = partial_pivoting

    def __call__(self, diagonals: Tensor, rhs: Tensor) -> Tensor:
        return solvers.tridiagonal_solve(diagonals, rhs)


def correlate(a: Tensor, v: Tensor, pad_mode: str = "valid") -> Tensor:
    return numpy.correlate(a, v, pad_mode)


linalg_qr, solve_triangular = LinalgQr(), SolveTriangular()
