"""Layers against real MindSpore on the same weights: names, outputs, gradients and updated statistics."""

import os
import pickle
import subprocess

import pytest
from helpers import assert_close
from nn import layer_cases

import zoospore as ms

pytestmark = pytest.mark.peer


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    command = [os.environ["MINDSPORE_PYTHON"], layer_cases.__file__, folder]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("at", range(len(layer_cases.CASES)), ids=lambda at: layer_cases.CASES[at][0])
def test_mindspore_agrees(at, answers):
    their_names, theirs = pickle.loads((answers / str(at)).read_bytes())
    names, ours = layer_cases.run(ms, layer_cases.CASES[at])
    assert names == their_names
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    assert_close(ours, theirs, 1e-4)
