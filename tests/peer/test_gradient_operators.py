"""The `*Grad` operators against real MindSpore's, which fixes the order and meaning of their arguments."""

import os
import pickle
import subprocess

import numpy as np
import pytest
from helpers import assert_close
from operators import gradient_cases
from operators.gradient_cases import CASES, backward, prepared, vocabulary

import zoospore as ms

pytestmark = pytest.mark.peer

#: The cuts are random; MindSpore reads a buffer of its own; it loses a negative stride beside a dropped axis.
DIFFERENT = {"FractionalMaxPoolGrad", "FractionalAvgPoolGrad", "LSTMGrad", "StridedSliceGrad"}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gradients")
    command = [os.environ["MINDSPORE_PYTHON"], gradient_cases.__file__, folder]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {[*CASES][int(path.name)]: pickle.loads(path.read_bytes()) for path in folder.glob("[0-9]*")}


@pytest.mark.parametrize("call", [call for call in CASES if call.partition("(")[0] not in DIFFERENT])
def test_mindspore_agrees(call, answers):
    if call not in answers:
        pytest.skip("MindSpore's CPU build cannot run it")
    names = vocabulary(ms)
    assert_close(backward(names, call, *prepared(ms, names, call, np.float32)), answers[call], 1e-3)
