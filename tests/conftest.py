import os

import pytest
import torch

import zoospore as ms
from zoospore._core import devices, notices
from zoospore._eager.operators.optim import float_status
from zoospore._jit import sharing


def pytest_collection_modifyitems(config, items):
    if not torch.cuda.is_available():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


@pytest.fixture(autouse=True, scope="session")
def compiler_settings(tmp_path_factory):
    os.environ["ZOOSPORE_VERIFY"] = "1"
    os.environ["ZOOSPORE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("ZOOSPORE_STRICT", None)
    # TF32 has too few digits for the tests' tolerances.
    torch.backends.cudnn.allow_tf32 = False


@pytest.fixture(autouse=True)
def fresh_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ms.set_context(mode=ms.PYNATIVE_MODE)
    monkeypatch.setattr(devices, "_asked_target", devices.asked_target())
    monkeypatch.setattr(float_status.register, "is_set", None)
    ms.set_seed(0)
    notices._said.clear()
    # The closures that a helper makes for one test would share their graphs with the next test's.
    sharing._definitions.clear()


@pytest.fixture(params=["eager", "graph"])
def mode(request):
    """A decorator: nothing, or a jit that may not fall back."""
    return (lambda f: f) if request.param == "eager" else (lambda f: ms.jit(f, fullgraph=True))


@pytest.fixture(params=[ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["eager", "graph"])
def context_mode(request):
    """Runs the test in each of the context's modes. A fallback's warning fails it, as any warning does."""
    ms.set_context(mode=request.param)
