import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import zoospore as ms

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"


def floats(*values):
    return ms.Tensor(np.array(values, np.float32))


def normal(*shape, seed=0):
    return ms.Tensor(np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32))


def assert_close(actual, expected, tolerance=1e-5):
    """Compares nested results. Two Tensors must also agree in shape and dtype."""
    if isinstance(actual, dict):
        assert list(actual) == list(expected)
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(actual, tuple | list):
        for each, wanted in zip(actual, expected, strict=True):
            assert_close(each, wanted, tolerance)
    elif actual is None or isinstance(actual, str):
        assert actual == expected
    else:
        if isinstance(expected, ms.Tensor):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        got, wanted = (np.asarray(value).astype(np.complex128) for value in (actual, expected))
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def assert_compiles_alike(function, *calls):
    """One graph, with no fallback, gives eager mode's result for each argument or tuple of arguments."""
    compiled, before = ms.jit(function, fullgraph=True), ms.compile_count()
    for arguments in calls:
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        assert_close(compiled(*arguments), function(*arguments))
    assert ms.compile_count() == before + 1


def seeds(quick, thorough, costly=()):
    """Runs a property test on the first few seeds, and under `make test-slow` on the rest and the costly."""
    marks = dict.fromkeys((*costly, *range(quick, thorough)), pytest.mark.slow)
    return pytest.mark.parametrize("seed", [pytest.param(n, marks=marks.get(n, ())) for n in range(thorough)])


@contextmanager
def on_device(target):
    ms.set_device(target)
    try:
        yield
    finally:
        ms.set_device("CPU")


def run_python(*arguments, python=sys.executable, **environment):
    return subprocess.run(
        [python, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=600,
    )


class TinyNet(ms.nn.Cell):
    """The network of the fixtures `net*.ckpt`."""

    def __init__(self):
        super().__init__()
        nn = ms.nn
        self.features = nn.SequentialCell(
            nn.Conv2d(2, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.flatten = nn.Flatten()
        self.head = nn.Dense(36, 3)

    def construct(self, x):
        return self.head(self.flatten(self.features(x)))


#: With the fixture `context_mode`, for a test whose graph takes long to compile.
graph_is_slow = pytest.mark.parametrize(
    "context_mode",
    [ms.PYNATIVE_MODE, pytest.param(ms.GRAPH_MODE, marks=pytest.mark.slow)],
    ids=["eager", "graph"],
    indirect=True,
)
