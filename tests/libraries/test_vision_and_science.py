"""MindYOLO, MindOCR, MindFlow and MindChemistry, unchanged. Run them with `make test-libraries`.

VISION_AND_SCIENCE names the folder that has them, and LIBRARIES one with what else they import.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.libraries

each_mode = pytest.mark.parametrize("stage", ["eager", "graph"])


def run(program, *arguments, python=(sys.executable, "-m", "zoospore", "run")):
    folders = os.pathsep.join(os.environ[name] for name in ("VISION_AND_SCIENCE", "LIBRARIES"))
    subprocess.run(
        [*python, Path(__file__).with_name(program), *arguments],
        env=os.environ | {"PYTHONPATH": folders, "ZOOSPORE_STRICT": "1"},
        check=True,
    )


@pytest.mark.parametrize("name", ["YOLOv5Loss", "YOLOv8Loss"])
def test_a_loss_of_mindyolo(name):
    run("run_mindyolo.py", "losses", "reference", name, python=[os.environ["MINDSPORE_PYTHON"]])
    run("run_mindyolo.py", "losses", "graph", name)
    expected, actual = np.load(f"{name}.reference.npz"), np.load(f"{name}.graph.npz")
    for key, values in expected.items():
        np.testing.assert_allclose(actual[key], values, atol=1e-4 * np.abs(values).max())


def test_mindyolo_learns_to_find_squares():
    run("run_mindyolo.py", "train")


@each_mode
def test_mindocr_learns_to_read(stage):
    run("run_mindocr.py", stage)


@each_mode
@pytest.mark.parametrize("job", ["pinn", "neural_operator", "planar_operator", "equivariant_layer"])
def test_a_job_of_a_science_library(job, stage):
    run("run_science.py", job, stage)
