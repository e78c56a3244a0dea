"""A few steps of every optimizer and schedule against real MindSpore: state names and values."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest
from helpers import assert_close
from peer.optimizer_cases import CASES, DIFFERENT, run

import zoospore as ms

pytestmark = pytest.mark.peer


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimizers")
    script = Path(__file__).with_name("optimizer_cases.py")
    subprocess.run(
        [os.environ["MINDSPORE_PYTHON"], script, folder], cwd=folder, check=True, capture_output=True
    )
    return {CASES[int(path.name)]: pickle.loads(path.read_bytes()) for path in folder.glob("[0-9]*")}


@pytest.mark.parametrize("case", [case for case in CASES if case not in DIFFERENT])
def test_mindspore_agrees(case, answers):
    if case not in answers:
        pytest.skip("MindSpore's CPU build cannot run it")
    ours = run(ms, case)
    # An unnamed Parameter is a placeholder.
    for name in (name for name in answers[case] if "$" not in name):
        assert (name, str(ours[name].dtype), ours[name].shape) == (name, *answers[case][name][:2])
        assert_close([ours[name]], [answers[case][name][2]], 1e-4)
