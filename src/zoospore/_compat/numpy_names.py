"""MindSpore needs NumPy 1, so its programs use names that NumPy 2 has dropped."""

import json

import numpy as np
import numpy.typing as npt


def _asfarray(a: npt.ArrayLike, dtype: npt.DTypeLike = np.float64) -> npt.NDArray[np.generic]:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


#: A name of NumPy 1, and what NumPy 2 calls it.
_RENAMED = {
    "Inf": "inf",
    "Infinity": "inf",
    "NAN": "nan",
    "NaN": "nan",
    "PINF": "inf",
    "alltrue": "all",
    "bool8": "bool_",
    "cfloat": "complex128",
    "complex_": "complex128",
    "cumproduct": "cumprod",
    "float_": "float64",
    "infty": "inf",
    "int0": "intp",
    "longfloat": "longdouble",
    "mat": "asmatrix",
    "product": "prod",
    "round_": "round",
    "sometrue": "any",
    "string_": "bytes_",
    "unicode_": "str_",
}


_refuse_in_json = json.JSONEncoder.default


def _as_json(self: json.JSONEncoder, o: object) -> object:
    """In NumPy 1, `0.0 + float32` is a float64, which `json` writes; programs log such sums of losses."""
    return float(o) if isinstance(o, np.floating) else _refuse_in_json(self, o)


def restore() -> None:
    """Adds those that this NumPy lacks. Only what would have been an error is changed."""
    json.JSONEncoder.default = _as_json  # type: ignore[method-assign]
    present = vars(np)
    former: dict[str, object] = {old: present[new] for old, new in _RENAMED.items() if new in present}
    former |= {kind.__name__: kind for kind in (complex, float, int, object, str)}
    former |= {"NINF": -np.inf, "asfarray": _asfarray}
    for name, value in former.items():
        present.setdefault(name, value)
