"""A random program that is compiled or exported at one size gives eager mode's answer at others."""

import warnings

import numpy as np
import pytest
from export import shape_programs as programs
from export.running import exported
from helpers import seeds

import zoospore as ms


def assert_alike_at_other_sizes(seed, found, wanted, source, count):
    """Wherever eager mode has an answer."""
    for sizes in [programs.FIRST, *programs.other_sizes(seed, count)]:
        inputs = programs.inputs(*sizes)
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = wanted(*inputs)
        except (RuntimeError, ValueError, IndexError, ZeroDivisionError):
            assert sizes != programs.FIRST
            continue
        note = f"at {sizes} of\n{source}"
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results = found(*inputs)
        except Exception as error:
            error.add_note(note)
            raise
        for got, want in zip(results, expected, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), note
            got, want = got.asnumpy(), want.asnumpy()
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, 1e-3, 1e-3 * scale, err_msg=note)


@pytest.mark.parametrize("file_format", ["MINDIR", "ONNX"])
@seeds(4, 400)
def test_exported(seed, file_format):
    function, source = programs.program(seed)
    placeholders = [ms.Tensor(shape=shape, dtype=ms.float32) for shape in [(None, None, 4), (None, 4)]]
    assert_alike_at_other_sizes(seed, exported(file_format, function, *placeholders), function, source, 8)


@seeds(1, 100)
def test_compiled_with_its_gradient(seed):
    function, source = programs.program(seed)

    def with_gradients(x, y):
        gradients = ms.grad(lambda x, y: sum(each.sin().sum() for each in function(x, y)), (0, 1))(x, y)
        return *function(x, y), *gradients

    compiled = ms.jit(with_gradients, dynamic=1, fullgraph=True)
    assert_alike_at_other_sizes(seed, compiled, with_gradients, source, 3)
