"""Published libraries, unchanged, against real MindSpore and PyTorch. Run them with `make test-libraries`.

LIBRARIES names the folder that has the libraries, and MINDSPORE_PYTHON a Python with real MindSpore.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from libraries.families import FAMILIES

pytestmark = pytest.mark.libraries

HERE = Path(__file__).parent
MODELS = json.loads((HERE / "mindcv_models.json").read_text())
#: The families that fail on MindSpore 2.7.1 as well.
BROKEN = {
    "halonet_50t": "it calls ops.pad with a keyword of MindSpore 1",
    "volo_d1": "it convolves float32 images with float16 weights",
}
each_mode = pytest.mark.parametrize("stage", ["eager", "graph"])


def run(program, *arguments, reference=False):
    command = [os.environ["MINDSPORE_PYTHON"]] if reference else [sys.executable, "-m", "zoospore", "run"]
    environment = os.environ | {"PYTHONPATH": os.environ["LIBRARIES"], "ZOOSPORE_STRICT": "1"}
    done = subprocess.run(
        [*command, HERE / program, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def assert_near(actual, expected, tolerance):
    """The error is measured against the size of the whole array."""
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mindcv")

    @cache
    def of(name, stage):
        run("run_mindcv.py", folder, stage, name, reference=stage == "reference")
        log = folder / f"{name}.{stage}.txt"
        return log.read_text() if log.exists() else dict(np.load(folder / f"{name}.{stage}.npz"))

    return of


@each_mode
@pytest.mark.parametrize("name", MODELS)
def test_a_family_of_mindcv(name, stage, outcome):
    if name in BROKEN:
        pytest.skip(BROKEN[name])
    expected, actual = outcome(name, "reference"), outcome(name, stage)
    assert isinstance(actual, dict), actual
    assert all(np.isfinite(values).all() and values.any() for values in actual.values())
    assert isinstance(expected, dict), expected
    np.testing.assert_allclose(
        actual["logits"], expected["logits"], atol=1e-3 * np.abs(expected["logits"]).max()
    )
    # Rounding puts a few inputs of ReLU and max on the other side, where the gradient jumps.
    assert_near(actual["evaluation_by_weights"], expected["evaluation_by_weights"], 1e-2)
    assert_near(actual["evaluation_by_images"], expected["evaluation_by_images"], 5e-2)


@each_mode
def test_mindcvs_optimizers_schedulers_and_losses(stage):
    run("step_mindcv.py", "eager", "expected.json", reference=True)
    run("step_mindcv.py", stage, "actual.json")
    expected, actual = (json.loads(Path(f"{name}.json").read_text()) for name in ("expected", "actual"))
    assert np.isfinite(list(actual.values())).all()
    for case, weights in expected.items():
        np.testing.assert_allclose(actual[case], weights, atol=1e-3, err_msg=case)


@each_mode
@pytest.mark.parametrize("recipe", ["plain", "customized"])
def test_mindcv_trains_a_resnet_on_an_image_folder(recipe, stage):
    run("train_mindcv.py", stage, recipe)
    result = json.loads(Path(f"{recipe}.json").read_text())
    assert "error" not in result, result["error"]
    assert np.isfinite(result["losses"]).all() and result["accuracy"] >= 0.75
    assert Path(recipe, "resnet18_best.ckpt").exists()


def test_mindone_gives_the_outputs_of_transformers():
    for library in ("torch", "mindone"):
        run("run_transformers.py", library, f"{library}.npz")
    expected, actual = dict(np.load("torch.npz")), dict(np.load("mindone.npz"))
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=0, atol=1e-3, err_msg=name)


def test_distilbert_is_exported_for_any_batch_and_length():
    run("export_distilbert.py")
    assert np.load("errors.npy").max() < 1e-5


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    for library in ("torch", "mindone"):
        run("run_families.py", library, folder, *FAMILIES)
    return folder


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_of_mindone_runs_and_trains_as_whole_graphs(family, families):
    errors = [path.read_text() for path in families.glob(f"{family}.*.txt")]
    assert not errors, errors[0]
    expected, actual = (np.load(families / f"{family}.{library}.npz") for library in ("torch", "mindone"))
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-3, atol=1e-4, err_msg=name)
    assert actual["graphs"].max() <= 2


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma2"])
def test_generation_takes_four_graphs_and_gives_the_tokens_of_transformers(family, families):
    for library in ("torch", "mindone"):
        run("run_generate.py", library, families, family)
    expected, actual = (json.loads(Path(f"{library}.json").read_text()) for library in ("torch", "mindone"))
    assert actual["texts"] == expected["texts"]
    assert actual["graphs"] <= 4
