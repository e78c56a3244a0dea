"""MindNLP against PyTorch. MINDNLP names the folder that has it, and DIFFUSERS the one with peft."""

import os
import subprocess
import sys

import numpy as np
import pytest
from libraries.test_libraries import HERE, assert_near

pytestmark = pytest.mark.libraries

JOBS = [
    *(f"{job}-{model}" for job in ("forward", "steps") for model in ("bert", "gpt2", "llama")),
    *("generate-gpt2", "generate-llama", "generate-beams", "generate-sampled"),
    *("trainer", "lora-trainer", "lora-merged", "lora-new", "saved-safetensors", "saved-pickle"),
    *("pipeline-classification", "pipeline-generation"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("mindnlp")
    path = os.pathsep.join(os.environ[name] for name in ("MINDNLP", "LIBRARIES", "DIFFUSERS"))
    for stage, launcher in (("torch", []), ("eager", ["-m", "zoospore", "run"])):
        command = [sys.executable, *launcher, HERE / "run_mindnlp.py", made, stage, *JOBS]
        environment = os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return made


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_pytorchs_numbers(folder, job):
    assert not [error.read_text() for error in folder.glob(f"{job}.*.txt")]
    actual, expected = (np.load(folder / f"{job}.{stage}.npz")["result"] for stage in ("eager", "torch"))
    assert_near(actual, expected, 1e-4)
