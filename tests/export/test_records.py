"""Every operator's record gives eager mode's results from the exported file, but for a few refused kinds."""

import re

import numpy as np
import pytest
from helpers import assert_close
from operators.record import flat, records

import zoospore as ms

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow
#: Complex numbers, factorisations, and what has a kernel of its own and little use in inference.
NOT_COVERED = (
    "complex|fft|view_as_real|view_copy|linalg_|geqrf|ormqr|zoospore[.]|bessel_i|zeta|nextafter|histc|grid_sampler_3d"
    "|not for slices|and \\d+ more"
)


def from_mindir(inputs):
    return flat(ms.nn.GraphCell(ms.load("net.mindir"))(*inputs))


def from_onnx(inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession("net.onnx", options, providers=["CPUExecutionProvider"])
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented as error:
        pytest.skip(f"The model is valid, but ONNX Runtime lacks a kernel: {error}")
    feed = {given.name: np.asarray(x) for given, x in zip(session.get_inputs(), inputs, strict=True)}
    return list(map(ms.Tensor, session.run(None, feed)))


@pytest.mark.parametrize(
    ("file_format", "run"), [("MINDIR", from_mindir), ("ONNX", from_onnx)], ids=["mindir", "onnx"]
)
@pytest.mark.parametrize(
    "record",
    [record for record in records() if record.inputs and not record.has("writes", "random")],
    ids=lambda record: record.label,
)
def test_record(record, file_format, run):
    function = record.function(ms, record.names.split()[0])
    try:
        ms.export(function, *record.tensors(ms), file_name="net", file_format=file_format)
    except NotImplementedError as error:
        reasons = [
            line.partition(", at ")[0] for line in str(error).splitlines() if "For 'export'" not in line
        ]
        assert all(
            re.search(NOT_COVERED, reason) for reason in reasons or [str(error)]
        ) or "cannot be compiled" in str(error), error
        pytest.skip(" ".join(reasons))
    expected = list(map(ms.Tensor, flat(function(*record.tensors(ms)))))
    assert_close(run(record.tensors(ms)), expected, max(record.tolerance, 1e-4))
