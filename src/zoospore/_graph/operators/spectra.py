"""Complex numbers and Fourier transforms."""

from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import Record, define
from zoospore._graph.rules.shapes import Ints, broadcast, require, resized, shape_of_first


def _of_real_signal(x: TensorType, axes: Ints, scaling: int, is_half: bool) -> list[Ints]:
    return [resized(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1) if is_half else x.shape]


def _to_real_signal(x: TensorType, axes: Ints, scaling: int, length: int) -> list[Ints]:
    require(x.shape[axes[-1]] == length // 2 + 1)
    return [resized(x.shape, axes[-1], length)]


define("complex polar", Record(shapes=lambda a, b: [broadcast(a.shape, b.shape)]))
define("view_as_real_copy", Record(shapes=lambda x: [(*x.shape, 2)]))
define("view_as_complex_copy", Record(shapes=lambda x: [x.shape[:-1]]))
define("_fft_c2c", Record(shapes=shape_of_first))
define("_fft_r2c", Record(shapes=_of_real_signal))
define("_fft_c2r", Record(shapes=_to_real_signal))
