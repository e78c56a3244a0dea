"""Follows each guide as a reader would.

A Python block that begins with `# NAME.py` starts that file, and any other goes on with the last one. A shell
block is run. The lines of a text block must be in its output, in order, where `...` stands for anything.
"""

import os
import re
import runpy
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from helpers import ROOT

GUIDES = ROOT / "docs" / "guides"
MARKS = {"language-model": pytest.mark.libraries}


def follow(guide, run):
    """`run` gives the output of a shell block."""
    blocks = re.findall(
        r"^```(\w*)\n(.*?)^```", (GUIDES / f"{guide}.md").read_text(), re.DOTALL | re.MULTILINE
    )
    not_run = set()
    for language, code in blocks:
        if language == "python":
            if named := re.match(r"# (\w+\.py)\n", code):
                file = Path(named[1])
            with file.open("a") as source:
                source.write(code + "\n\n")
            not_run.add(file.name)
        elif language == "sh":
            output = run(code)
            not_run -= set(code.split()) if "zoospore check" not in code else set()
        else:
            assert language == "text"
            lines = (".*".join(map(re.escape, line.split("..."))) for line in code.splitlines())
            assert re.search(r"(?s:.*)".join(f"^{line}$" for line in lines), output, re.MULTILINE), output
    assert blocks and not not_run


@pytest.fixture
def shell(tmp_path):
    """In an environment that sees this one's packages, so that a guide's `pip install` leaves those alone."""
    folder = tmp_path / ".venv"
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")
    for command in ("pip", "zoospore"):
        (folder / "bin" / command).write_text(f'#!/bin/sh\nexec python -m {command} "$@"')
        (folder / "bin" / command).chmod(0o755)
    environment = os.environ | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def run(code):
        done = subprocess.run(
            ["sh", "-ec", f"exec 2>&1\n{code}"],
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.mark.parametrize(
    "guide",
    [
        *(
            pytest.param(p.stem, marks=MARKS.get(p.stem, pytest.mark.slow))
            for p in sorted(GUIDES.glob("*.md"))
        ),
        pytest.param("gpu", marks=pytest.mark.gpu, id="on-a-gpu"),
    ],
)
def test_a_guide_works_as_written(guide, shell):
    follow(guide, shell)


@pytest.mark.parametrize("guide", ["first-model", "slow-steps", "export"])
def test_a_guides_programs_print_what_it_says(guide, capsys):
    """In this process, which saves starting a Python for each."""

    def run(code):
        file = Path(code.split()[-1])
        # The alias would outlast this test.
        file.write_text(file.read_text().replace(" mindspore", " zoospore"))
        runpy.run_path(str(file), run_name="__main__")
        return capsys.readouterr().out

    follow(guide, run)
