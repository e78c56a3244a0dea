"""Data transforms against real MindSpore: the kind of result, its shape, its dtype and its values."""

import os
import pickle
import subprocess

import numpy as np
import pytest
from transforms import cases

pytestmark = pytest.mark.peer


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transforms")
    command = [os.environ["MINDSPORE_PYTHON"], cases.__file__, "answers"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return pickle.loads((folder / "answers").read_bytes())


@pytest.mark.parametrize(("source", "name", "tolerance"), cases.CALLS)
def test_mindspore_agrees(source, name, tolerance, answers):
    theirs, ours = answers[source, name], cases.results(cases.built("zoospore", source), name)
    assert not isinstance(theirs, str), theirs
    for (kind, value), (their_kind, expected) in zip(ours, theirs, strict=True):
        assert (kind, value.shape, value.dtype.type) == (their_kind, expected.shape, expected.dtype.type)
        if tolerance:
            np.testing.assert_allclose(value.astype(float), expected.astype(float), 0, tolerance)
        else:
            np.testing.assert_array_equal(value, expected)
