"""The pages that list something list all of it, and the contributors' examples work."""

import re
import runpy
from pathlib import Path

import pytest
from helpers import ROOT

import zoospore as ms
from zoospore._core import context
from zoospore._distributed import settings
from zoospore._graph.backends import base

DOCS = ROOT / "docs"
LISTED = set(re.findall(r"`(\w+)\*?`", (DOCS / "reference" / "settings.md").read_text()))


def test_every_environment_variable_is_listed():
    """A line that uses the environment names one, and so does any string with one of the usual prefixes."""
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    uses = "\n".join(line for line in source.splitlines() if "environ" in line or "getenv" in line)
    names = re.findall(r'"([A-Z]{2}\w*)"', uses)
    names += re.findall(
        r'"((?:ZOOSPORE|MS_DEV|MINDSPORE|OMPI|TORCHELASTIC|LOCAL|RANK)_[A-Z_]+|\w+_IFNAME)"', source
    )
    assert "ZOOSPORE_STRICT" in names
    assert set(names) - LISTED == set()


def test_every_setting_is_listed():
    setters = (name for name in ms.dataset.config.__all__ if name.startswith("set_"))
    tables = (settings._parallel, settings._algorithm, settings._server)
    assert {
        *context._settings,
        *setters,
        *(key for table in tables for key in table.defaults),
    } - LISTED == set()


def test_every_example_is_named():
    index = (DOCS / "index.md").read_text()
    assert [path.name for path in (ROOT / "examples").glob("*.py") if path.name not in index] == []


@pytest.mark.parametrize("page", ["adding-a-pass", "adding-a-back-end"])
def test_the_contributors_examples_run(page, monkeypatch):
    monkeypatch.setattr(base, "_finders", dict(base._finders))
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert "assert " in blocks[-1]
    Path("page.py").write_text("\n".join(blocks))
    runpy.run_path("page.py")
