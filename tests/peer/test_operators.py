"""Every operator's record against real MindSpore: dtypes, values and gradients."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, assert_close
from operators.record import flat, records, weighted_total

import zoospore as ms

pytestmark = pytest.mark.peer
RECORDS = records()


@pytest.fixture(scope="module")
def answers(request, tmp_path_factory):
    """MindSpore's results for the selected records only."""
    asked, answered = (tmp_path_factory.mktemp("peer") / name for name in ("asked", "answered"))
    items = [item for item in request.session.items if item.module is request.module]
    asked.write_bytes(pickle.dumps([item.callspec.params["at"] for item in items]))
    subprocess.run(
        [os.environ["MINDSPORE_PYTHON"], Path(__file__).with_name("run_records.py"), asked, answered],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests"), "OMP_NUM_THREADS": "1"},
        cwd=asked.parent,
        check=True,
        capture_output=True,
    )
    return pickle.loads(answered.read_bytes())


def assert_same(record, name, ours, theirs):
    for result, wanted in zip(flat(ours), theirs, strict=True):
        if isinstance(result, ms.Tensor):
            assert (name, str(result.dtype), result.shape) == (name, *wanted[:2])
            result, wanted = result.asnumpy(), wanted[2]
        if not record.has("random") and getattr(result, "size", 1):
            assert_close([result], [wanted], max(record.tolerance, 1e-4))


@pytest.mark.parametrize(
    "at", [at for at, r in enumerate(RECORDS) if not r.differs], ids=lambda at: RECORDS[at].label
)
def test_mindspore_agrees(at, answers):
    record = RECORDS[at]
    ran = {name: answers[at, name] for name in record.names.split() if answers[at, name]}
    if not ran:
        pytest.skip("MindSpore's CPU build cannot run it")
    for name, (values, *gradients) in ran.items():
        function = record.function(ms, name)
        assert_same(record, name, function(*record.tensors(ms)), values)
        if gradients:
            gradient = ms.grad(lambda *xs, f=function: weighted_total(ms, f(*xs)), record.float_positions)
            assert_same(record, name, gradient(*record.tensors(ms)), gradients[0])
