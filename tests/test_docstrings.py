"""The examples in the public docstrings run, and the arguments that they describe exist."""

import doctest
import functools
import inspect
import os
import pkgutil
import re
import sys
import typing
from importlib import import_module
from types import ModuleType
from unittest import mock

import numpy as np
import pytest

import zoospore as ms
from zoospore._compat import numpy_names
from zoospore._core import context
from zoospore.dataset import _settings as data_settings

GLOBALS = {"ms": ms, "nn": ms.nn, "ops": ms.ops, "mint": ms.mint, "Tensor": ms.Tensor, "np": np}
#: Each has a case of its own, and the other modules share one.
LARGE = ["ops", "mint", "numpy", "nn", "dataset", "train"]


def public_modules(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name[0] != "_" and found.name != "cli":
            module = import_module(f"{package.__name__}.{found.name}")
            yield module
            if found.ispkg:
                yield from public_modules(module)


def members(name, thing):
    for base in thing.__mro__ if inspect.isclass(thing) else ():
        if base.__module__.startswith("zoospore"):
            yield from ((f"{name}.{key}", getattr(thing, key)) for key in vars(base) if key[0] != "_")


@functools.cache
def documented():
    """Each public module, class, function and property that has a docstring, by its first name."""
    modules = {each.__name__.removeprefix("zoospore."): each for each in [*public_modules(ms), ms]}
    exports = [
        (f"{prefix}.{name}", getattr(module, name))
        for prefix, module in modules.items()
        for name in getattr(module, "__all__", ())
    ]
    found = {}
    for name, thing in [*modules.items(), *exports, *(pair for each in exports for pair in members(*each))]:
        if (inspect.isroutine(thing) or isinstance(thing, type | property | ModuleType)) and thing.__doc__:
            # A Tensor's method may be an operator's code, with `self` for its first parameter.
            found.setdefault((thing.__doc__, getattr(thing, "__code__", thing)), (name, thing))
    return dict(found.values())


def group_of(name):
    top = name.partition(".")[0]
    return top if top in LARGE else "others"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Runs a docstring in an empty folder, undoes its settings, and returns the report of its failures."""

    # What `install` changes.
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    monkeypatch.setattr(numpy_names, "restore", lambda: None)

    def run(name, text):
        test = doctest.DocTestParser().get_doctest(text, GLOBALS | {"__name__": "__main__"}, name, None, 0)
        runner = doctest.DocTestRunner(False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        report = []
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        ms.set_context(mode=ms.PYNATIVE_MODE)
        ms.set_seed(0)
        with mock.patch.dict(context._settings), mock.patch.dict(data_settings._numbers):
            runner.run(test, out=report.append)
        ms.reset_auto_parallel_context()
        return "".join(report)

    yield run
    for alias in [name for name in sys.modules if name.partition(".")[0] == "mindspore"]:
        del sys.modules[alias]


@pytest.mark.parametrize("group", [*LARGE, "others"])
def test_examples_print_what_they_show(group, run_example):
    texts = {name: thing.__doc__ for name, thing in documented().items() if group_of(name) == group}
    assert texts
    if report := "".join(run_example(name, text) for name, text in texts.items() if ">>>" in text):
        pytest.fail(report, pytrace=False)


def described(text, title):
    """The names of a section's items, of which one may describe several: `x, y: ...`."""
    sections = re.findall(rf"^{title}:\n((?: .*(?:\n|$))+)", text, re.MULTILINE)
    items = re.findall(r"^ {4}([*\w, ]+): ", "".join(sections), re.MULTILINE)
    return {name.strip(" *") for item in items for name in item.split(",")}


def mismatch(names, function):
    """What the names lack or add. An overloaded function has the parameters of all its forms."""
    is_function = inspect.isroutine(function)
    forms = (is_function and typing.get_overloads(function)) or [function]
    parameters = [each for form in forms for each in inspect.signature(form).parameters.values()]
    expected = {each.name for each in parameters} - {"self"}
    # What `**kwargs` takes may be described by name in its place.
    if rest := {each.name for each in parameters if each.kind is each.VAR_KEYWORD}:
        return sorted(expected - names - (rest if names - expected else set()))
    return sorted(expected ^ names)


def test_described_arguments_are_the_parameters():
    wrong = {}
    for name, thing in documented().items():
        text = inspect.cleandoc(thing.__doc__)
        if names := described(text, "(?:Keyword )?Args"):
            wrong[name] = mismatch(names, thing)
        if (names := described(text, "Inputs")) and inspect.isclass(thing):
            call = thing.construct if hasattr(thing, "construct") else thing.__call__
            wrong[f"{name}, when called"] = mismatch(names, call)
    assert not {name: names for name, names in wrong.items() if names}
