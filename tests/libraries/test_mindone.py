"""MindONE's Trainer, LoRA and diffusers, against PyTorch's libraries with the same weights.

DIFFUSERS names the folder that has PyTorch's `diffusers` and `peft`.
"""

import os
from functools import cache

import numpy as np
import pytest
from helpers import ROOT, run_python
from libraries.diffusion_models import MODELS
from libraries.test_libraries import assert_near, each_mode, run

pytestmark = pytest.mark.libraries

#: A scheduler's class stands for the pipeline that uses it.
SCHEDULERS = ["DDIM", "PNDM", "EulerDiscrete", "LMSDiscrete", "DPMSolverMultistep", "UniPCMultistep"]
JOBS = {
    "run_trainer.py": ["full", "full+bf16", "full+fp16", "full+recompute", "lora", "lora+recompute"],
    "run_diffusers.py": [name + dtype for name in MODELS for dtype in ("", "+float16", "+bfloat16")],
    "run_stable_diffusion.py": [
        *(f"{name}Scheduler" for name in SCHEDULERS),
        "TrainStep",
        "TrainOneStepWrapper",
    ],
}
#: MindONE computes some attention in float16, whatever the model's dtype.
TOLERANCES = {"": 1e-3, "recompute": 1e-3, "fp16": 1e-2, "float16": 1e-2, "bf16": 5e-2, "bfloat16": 5e-2}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mindone")

    @cache
    def run_all(program, stage):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LIBRARIES", os.environ["DIFFUSERS"], prepend=os.pathsep)
            run(program, folder, stage, *(job for job in JOBS[program] if stage != "torch" or "+" not in job))

    def of(program, job, stage):
        run_all(program, stage)
        error = folder / f"{job}.{stage}.txt"
        assert not error.exists(), error.read_text()
        return dict(np.load(folder / f"{job}.{stage}.npz"))

    return of


@each_mode
@pytest.mark.parametrize(("program", "job"), [(program, job) for program in JOBS for job in JOBS[program]])
def test_a_job_gives_pytorchs_numbers(program, job, stage, outcome):
    name, _, option = job.partition("+")
    expected, actual = outcome(program, name, "torch"), outcome(program, job, stage)
    for key, values in expected.items():
        assert_near(actual[key], values, TOLERANCES[option])


@pytest.mark.parametrize("options", [[], ["--graph"]])
def test_the_example_teaches_a_language_model_with_lora(options):
    example = ROOT / "examples" / "finetune_lora.py"
    done = run_python("-m", "zoospore", "run", example, *options, PYTHONPATH=os.environ["LIBRARIES"])
    assert done.returncode == 0, done.stderr
    before, after = done.stdout.split("After")
    assert "runs MindSpore programs" in after and "MindSpore programs" not in before
