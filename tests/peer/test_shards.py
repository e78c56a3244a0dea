"""The tools for sharded checkpoints against real MindSpore's, on files that it wrote."""

import os
import subprocess
from pathlib import Path

import pytest
from peer.shard_cases import STEPS, run

import zoospore as ms

pytestmark = pytest.mark.peer


def run_mindspore(root):
    script = Path(__file__).with_name("shard_cases.py")
    subprocess.run([os.environ["MINDSPORE_PYTHON"], script, root], cwd=root, check=True)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("shards")
    run_mindspore(root)
    run(ms, root / "strategies", root / "ours", root / "theirs")
    return root


def contents(folder):
    found = {
        (str(path.relative_to(folder)), name): (value.dtype, value.asnumpy().tolist())
        for path in folder.glob("rank_*/*")
        for name, value in ms.load_checkpoint(path).items()
    }
    assert found
    return found


@pytest.mark.parametrize("folder", [*map("-".join, STEPS), "from-unified"])
def test_every_rank_gets_the_same_tensors(root, folder):
    assert contents(root / "ours" / folder) == contents(root / "theirs" / folder)


def test_rank_lists_are_identical(root):
    assert (root / "ours/ranks.json").read_text() == (root / "theirs/ranks.json").read_text()


def test_merged_strategies_differ_only_in_the_order_of_stages(root):
    ours, theirs = root / "ours/merged.ckpt", root / "theirs/merged.ckpt"
    assert ms.build_searched_strategy(ours) == ms.build_searched_strategy(theirs)
    assert ours.stat().st_size == theirs.stat().st_size


def test_mindspore_reads_our_unified_folder(root):
    run_mindspore(root)
    assert contents(root / "theirs-from-ours") == contents(root / "theirs/from-unified")
