"""What a test record of an operator is. Each module of `families` holds a list of them, `RECORDS`.

Records import NumPy and SciPy alone, so that real MindSpore's Python can read them too.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path

import numpy as np

TRAITS = {
    "elementwise",  # The first input may be empty, and the result has its shape.
    "no_gradient",  # Its gradient is absent, or is not that of its values.
    "no_vmap",
    "float32_only",  # It refuses 16-bit floats.
    "sized_by_values",  # So it cannot be batched.
    "breaks",  # A graph cannot hold it.
    "writes",  # Its inputs are Parameters, and `call` returns those that it changes too.
    "to_the_cpu",  # Its result is on the CPU, whatever device is selected.
    "random",  # `reference` gives the shape alone, and `check` judges the values.
}
_rng = np.random.default_rng(0)


def uniform(low, high, *shape):
    return _rng.uniform(low, high, shape).astype(np.float32)


def real(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return uniform(0.5, 2, *shape)


def whole(*shape, below=9):
    return _rng.integers(0, below, shape).astype(np.int32)


def mask(*shape):
    return np.asarray(_rng.random(shape) < 0.5)


@dataclass
class Op:
    #: The spellings that `call` suits, such as "ops.abs ops.Abs Tensor.abs mint.abs".
    names: str
    #: NumPy's answer for `inputs`, which it gets in float64 where they are floats.
    reference: Callable
    #: Arrays, which become Tensors.
    inputs: tuple
    #: Calls a spelling, given first. A method takes its tensor first, and a Primitive is made already.
    call: Callable = lambda op, *tensors: op(*tensors)
    #: The result's dtype, or one for each result. Default: float32 if an input is a float, else the first's.
    dtype: object = None
    #: Some of TRAITS, separated by spaces.
    traits: str = ""
    #: A wrong `call`, and the exception that it raises.
    misuse: tuple | None = None
    #: The arguments of a Primitive's constructor: a tuple, or a dict of keywords.
    attributes: tuple | dict = ()
    tolerance: float = 1e-5
    #: For a random operator: whether its results, as arrays, are plausible.
    check: Callable | None = None
    #: Why MindSpore's CPU build gives another answer, if it does.
    differs: str = ""
    family: str = ""

    def has(self, *traits):
        assert {*traits, *self.traits.split()} <= TRAITS
        return not set(traits).isdisjoint(self.traits.split())

    @property
    def label(self):
        return f"{self.family}-{self.names.split()[0]}"

    @property
    def float_positions(self):
        """The inputs with respect to which the tests differentiate."""
        if self.has("no_gradient", "writes", "random"):
            return ()
        return tuple(at for at, array in enumerate(self.inputs) if array.dtype.kind == "f")

    def function(self, ms, name, call=None):
        """The spelling `name` of the framework `ms`, as a function of the input Tensors."""
        call, attributes = call or self.call, self.attributes
        owner, _, leaf = name.rpartition(".")
        if owner in ("Tensor", "COOTensor", "CSRTensor", "RowTensor"):

            def member(tensor, *args, **kwargs):
                found = getattr(tensor, leaf)
                return found(*args, **kwargs) if callable(found) else found

            return lambda *tensors: call(member, *tensors)
        found = resolve(ms, name)
        if not isinstance(found, type):
            return lambda *tensors: call(found, *tensors)
        made = found(**attributes) if isinstance(attributes, dict) else found(*attributes)
        return lambda *tensors: call(made, *tensors)

    def tensors(self, ms, arrays=None):
        tensors = [ms.Tensor(np.asarray(array)) for array in (self.inputs if arrays is None else arrays)]
        if self.has("writes"):
            return [ms.Parameter(tensor, name=f"input{at}") for at, tensor in enumerate(tensors)]
        return tensors


def resolve(ms, name):
    if name.startswith(("scipy.", "numpy.")):
        importlib.import_module(f"{ms.__name__}.{name.partition('.')[0]}")
    return reduce(getattr, name.split("."), ms)


def flat(results):
    """The leaves of a nested result."""
    if isinstance(results, tuple | list):
        return [leaf for result in results for leaf in flat(result)]
    return [results]


def weighted_total(ms, results, library=np):
    """One number that depends on each float of the results in another way. `library` makes the weights."""
    total = 0.0
    for result in flat(results):
        if isinstance(result, ms.Tensor) and result.is_floating_point():
            weights = library.sin(library.arange(1, result.size + 1)).reshape(result.shape)
            total = total + (result * ms.Tensor(weights, result.dtype)).sum()
    return total


def unary(names, reference, make=real, traits="", **fields):
    return Op(names, reference, (make(3, 5),), traits=f"elementwise {traits}", **fields)


def binary(names, reference, make=real, traits="", **fields):
    fields.setdefault("misuse", (lambda op, x, y: op(x, y[:2]), ValueError))
    return Op(names, reference, (make(3, 5), make(5)), traits=f"elementwise {traits}", **fields)


def reduction(names, reference, make=real, **fields):
    fields.setdefault("misuse", (lambda op, x: op(x, 3), ValueError))
    return Op(names, lambda x: reference(x, 1), (make(2, 5, 3),), lambda op, x: op(x, 1), **fields)


def shaping(names, reference, *settings, shape=(2, 1, 4), **fields):
    return Op(names, reference, (real(*shape),), lambda op, x: op(x, *settings), **fields)


def case(names, reference, *settings, x=None, keywords=None, **fields):
    """One input, followed by constant arguments."""
    inputs = (real(2, 5, 3) if x is None else x,)
    return Op(names, reference, inputs, lambda op, x: op(x, *settings, **(keywords or {})), **fields)


@cache
def families():
    """The modules of `families` by name. Each draws its inputs from a fresh generator."""
    global _rng
    found = {}
    for path in sorted(Path(__file__).with_name("families").glob("*.py")):
        _rng = np.random.default_rng(0)
        found[path.stem] = importlib.import_module(f"operators.families.{path.stem}")
        for record in found[path.stem].RECORDS:
            record.family = path.stem
    return found


def records():
    return [record for family in families().values() for record in family.RECORDS]
