"""A program that puts a `torch` of its own in the place of PyTorch."""

import builtins
import importlib
import io
import pickle
import sys
from importlib.machinery import PathFinder

import pytest
import torch

import zoospore as ms
from zoospore._compat import other_torch

FILES = {
    "__init__.py": "from . import nn\nfrom .nn import Module\n__all__ = ['optim']",
    "nn/__init__.py": "import torch\nfrom torch.nn import functional\nclass Module: ...",
    "nn/functional.py": "from .. import nn",
    "optim.py": "",
    "broken.py": "raise KeyError('broken')",
}
#: A small module of PyTorch that it does not load by itself.
LATE = "torch.utils.model_zoo"


class Substitute:
    """Answers for every name below `torch`."""

    def __init__(self, folder):
        self.folder = folder

    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] != "torch":
            return None
        if spec := PathFinder.find_spec(name, [str(self.folder.joinpath(*name.split(".")[:-1]))]):
            return spec
        raise ModuleNotFoundError(f"The substitute has no {name}.")


@pytest.fixture(autouse=True)
def restored(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(builtins, "__import__", builtins.__import__)
    monkeypatch.setattr(importlib, "import_module", importlib.import_module)
    monkeypatch.setattr(other_torch, "_modules", {})
    monkeypatch.delitem(sys.modules, LATE, raising=False)
    other_torch.allow()


@pytest.fixture
def substitute(tmp_path):
    for name, text in FILES.items():
        (path := tmp_path / "torch" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    sys.meta_path.insert(0, Substitute(tmp_path))


def run(code, module="program"):
    exec(code, names := {"__name__": module})
    return names


def test_the_program_gets_its_own(substitute, tmp_path):
    names = run("import torch.nn.functional as F, torch\nfrom torch import *\nfrom torch.nn import Module")
    theirs = names["torch"]
    assert theirs.__file__ == str(tmp_path / "torch" / "__init__.py") and theirs.nn.torch is theirs
    assert (names["F"].nn, names["Module"], names["optim"]) == (theirs.nn, theirs.Module, theirs.optim)
    assert importlib.import_module("torch.nn") is importlib.import_module(".nn", "torch") is theirs.nn


@pytest.mark.parametrize("code", ["import torch.fft", "from torch import fft", "from torch.nn import init"])
def test_what_it_lacks_does_not_come_from_pytorch(substitute, code):
    with pytest.raises(ImportError, match="substitute has no"):
        run(code)


def test_a_module_that_fails_is_not_kept(substitute):
    for _ in range(2):
        with pytest.raises(KeyError, match="broken"):
            run("import torch.broken")


@pytest.mark.parametrize("module", ["zoospore.late", "torch.late"])
def test_zoospore_and_pytorch_keep_pytorch(substitute, module):
    run("import torch.nn")
    # A finder that comes later must not get in front either.
    sys.meta_path.insert(0, sys.meta_path[1])
    names = run(f"import torch, {LATE} as late\nfrom torch import nn", module)
    assert (names["torch"], names["nn"], names["late"].load_url) == (
        torch,
        torch.nn,
        torch.hub.load_state_dict_from_url,
    )
    with pytest.raises(ModuleNotFoundError, match=r"No module named 'torch\.broken'"):
        run("import torch.broken", module)


@pytest.mark.parametrize("reader", [pickle.Unpickler, pickle._Unpickler])
def test_pickles_name_pytorch(substitute, reader):
    run("import torch.nn")
    stored = pickle.dumps((torch.arange(3), torch.nn.Identity, ms.Generator().manual_seed(5)))
    values, kind, generator = reader(io.BytesIO(stored)).load()
    assert (values.tolist(), kind, generator.initial_seed()) == ([0, 1, 2], torch.nn.Identity, 5)


def test_a_finder_may_hide_torch_from_the_program(tmp_path):
    sys.meta_path.insert(0, Substitute(tmp_path))
    with pytest.raises(ModuleNotFoundError, match="substitute has no torch"):
        run("import torch")
    assert run(f"import {LATE}", "zoospore.late")["torch"] is torch
    del sys.meta_path[1]
    assert run("import torch")["torch"] is torch


@pytest.mark.parametrize("finder", [PathFinder, object(), Substitute(None)], ids=["usual", "old", "unready"])
def test_other_finders_change_nothing(finder):
    before = builtins.__import__, importlib.import_module, [finder, *sys.meta_path]
    sys.meta_path.insert(0, finder)
    assert (builtins.__import__, importlib.import_module, sys.meta_path) == before


def test_a_write_to_sys_modules_is_refused_by_name(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", io)
        with pytest.raises(ImportError, match=r"replaced or removed sys\.modules\['torch'\]"):
            importlib.import_module("zoospore.not_loaded_yet")
