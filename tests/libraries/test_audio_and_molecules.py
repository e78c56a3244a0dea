"""MindAudio against real MindSpore, and MindSPONGE. AUDIO_AND_MOLECULES names the folder that has them."""

import os
from pathlib import Path

import numpy as np
import pytest
from libraries.test_libraries import assert_near, each_mode, run

pytestmark = pytest.mark.libraries


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("LIBRARIES", os.environ["AUDIO_AND_MOLECULES"], prepend=os.pathsep)


@pytest.mark.parametrize("job", ["features", "conformer", "deepspeech", "ecapa_tdnn", "tasnet"])
def test_a_job_of_mindaudio_gives_mindspores_numbers(job):
    for stage in ("reference", "eager", "graph"):
        run("run_mindaudio.py", ".", stage, job, reference=stage == "reference")
        error = Path(f"{job}.{stage}.txt")
        assert not error.exists(), error.read_text()
    for stage in ("eager", "graph"):
        actual = np.load(f"{job}.{stage}.npz")
        for key, values in np.load(f"{job}.reference.npz").items():
            assert_near(actual[key], values, 1e-4)


@each_mode
def test_molecular_dynamics_conserves_energy(stage):
    run("run_mindsponge.py", stage)
