"""MindFormers, unchanged, against PyTorch's `transformers`. FORMERS names the folder that has it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.libraries

HERE = Path(__file__).parent
FAMILIES = ["llama", "qwen2", "qwen3", "qwen3_moe", "deepseek_v3"]
each_mode = pytest.mark.parametrize("stage", ["eager", "graph"])


def run(program, *arguments, flags=()):
    path = os.pathsep.join(os.environ[name] for name in ("FORMERS", "LIBRARIES"))
    environment = os.environ | {"PYTHONPATH": path, "ZOOSPORE_STRICT": "1", "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "zoospore", "run", *flags, HERE / program, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formers")
    run("formers_reference.py", folder, *FAMILIES)
    return folder


def outcome(models, family, job, stage):
    run("run_formers.py", models, family, job, stage)
    return json.loads(Path(f"{job}.json").read_text())


def reference(models, family, key):
    return json.loads((models / f"{family}.json").read_text())[key]


@each_mode
@pytest.mark.parametrize(
    ("family", "job"), [*((family, "generate") for family in FAMILIES), ("qwen3", "generate_sampled")]
)
def test_generation_with_the_paged_cache(family, job, stage, models):
    assert outcome(models, family, job, stage) == reference(models, family, "tokens")


# Qwen's attention is in float16, whatever the configuration says.
@each_mode
@pytest.mark.parametrize(("family", "tolerance"), [("llama", 1e-5), ("qwen3", 3e-3), ("qwen3_moe", 1e-2)])
def test_fine_tuning_and_resuming(family, tolerance, stage, models):
    losses = outcome(models, family, "finetune", stage)
    np.testing.assert_allclose(losses, reference(models, family, "losses"), rtol=tolerance)
    np.testing.assert_allclose(outcome(models, family, "resume", stage), losses[3:], rtol=1e-6)


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_fine_tuning_in_bfloat16(family, models):
    losses = outcome(models, family, "finetune_bfloat16", "graph")
    np.testing.assert_allclose(losses, reference(models, family, "losses"), rtol=3e-2)


@pytest.mark.parametrize("family", ["llama", "qwen3"])
@pytest.mark.parametrize("job", ["pretrain", "lora"])
def test_both_modes_train_alike(job, family, models):
    eager, graph = (outcome(models, family, job, stage) for stage in ("eager", "graph"))
    assert len(eager) == 6 and np.isfinite(eager).all()
    np.testing.assert_allclose(graph, eager, rtol=3e-3)


def test_the_perplexity_of_equal_scores_is_the_number_of_tokens(models):
    assert outcome(models, "llama", "perplexity", "eager") == pytest.approx(96, rel=1e-4)


@pytest.mark.parametrize("sizes", [(1, 1, 2), (2, 2, 2)], ids=str)
def test_data_model_and_pipeline_parallelism_give_one_process_its_losses_and_norms(sizes, models):
    expected, job = outcome(models, "llama", "ranks_1_1_1", "graph"), "ranks_{}_{}_{}".format(*sizes)
    run("run_formers.py", models, "llama", job, "graph", flags=["--ranks", str(np.prod(sizes))])
    np.testing.assert_allclose(json.loads(Path(f"{job}0.json").read_text()), expected, rtol=1e-4)


@pytest.mark.parametrize(("job", "ranks"), [("pretrain", 1), ("ranks_1_2_1", 2)])
def test_resuming_from_the_sharded_format(job, ranks, models):
    flags, losses = ["--ranks", str(ranks)] * (ranks > 1), []
    for name in (f"{job}_sharded", f"{job}_again_sharded"):
        run("run_formers.py", models, "llama", name, "graph", flags=flags)
        losses.append(json.loads(Path(f"{name}{'0' * (ranks > 1)}.json").read_text()))
    np.testing.assert_allclose(losses[1], losses[0][len(losses[0]) // 2 :], rtol=1e-5)


def test_deepseek_trains_with_shared_experts_and_predicts_a_further_token(models):
    losses = outcome(models, "deepseek_v3", "pretrain", "graph")
    assert len(losses) == 6 and np.isfinite(losses).all() and losses[-1] < losses[0]
