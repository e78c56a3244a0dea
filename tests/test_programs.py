"""Whole programs in processes of their own: the alias, the command, the example and the wheel."""

import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from helpers import ROOT, run_python

import zoospore
from zoospore._compat.paths import NAMES, PATHS

PROGRAM = """
import importlib.metadata, multiprocessing, subprocess, sys
import neighbour
import mindspore.common.dtype as mstype
from mindspore.ops import operations as P
from mindspore.train.serialization import load_checkpoint
import mindspore.nn, zoospore

def name_in_child():
    return __import__("mindspore").__name__

if __name__ == "__main__":
    assert mindspore is zoospore and mindspore.nn is zoospore.nn
    assert mindspore.nn.__name__ == "zoospore.nn"
    assert (mstype.int8, P.Add) == (zoospore.int8, zoospore.ops.Add)
    assert importlib.metadata.version("mindspore") == mindspore.__version__
    assert load_checkpoint is zoospore.load_checkpoint
    try:
        import mindspore.absent
    except ModuleNotFoundError as error:
        print(error.name, flush=True)
    subprocess.run([sys.executable, "-c", "import mindspore.nn; print(mindspore.nn.Cell.__module__)"])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(name_in_child), sys.argv[1:])
    sys.exit(3)
"""


@pytest.fixture
def other_mindspore(tmp_path):
    """A folder on PYTHONPATH with a package that stands for the real one."""
    (tmp_path / "site" / "mindspore").mkdir(parents=True)
    (tmp_path / "site" / "mindspore" / "__init__.py").touch()
    (tmp_path / "site" / "mindspore" / "absent.py").touch()
    return {"PYTHONPATH": str(tmp_path / "site")}


def test_run_gives_a_script_and_its_children_the_alias(other_mindspore):
    Path("job").mkdir()
    Path("job/program.py").write_text(PROGRAM)
    Path("job/neighbour.py").touch()
    done = run_python("-m", "zoospore", "run", "job/program.py", "-m", "--help", "x", **other_mindspore)
    assert done.stdout == "mindspore.absent\nzoospore._cell.cell\nzoospore ['-m', '--help', 'x']\n", (
        done.stderr
    )
    assert done.returncode == 3


def test_run_takes_a_module_and_shows_only_its_frames():
    Path("faulty.py").write_text("import sys, mindspore\nraise KeyError(sys.argv[1:])")
    done = run_python("-m", "zoospore", "run", "-m", "faulty", "--flag")
    assert (done.returncode, done.stderr.count("File "), done.stderr.splitlines()[-1]) == (
        1,
        1,
        "KeyError: ['--flag']",
    )


def test_importing_shadows_nothing_and_compiling_stays_light(other_mindspore):
    script = """
import sys, zoospore, mindspore
print(mindspore.__name__)
zoospore.install()
import mindspore
net = mindspore.nn.Dense(2, 2, activation="tanh")
mindspore.jit(mindspore.grad(net), fullgraph=True)(mindspore.ops.ones((1, 2)))
print(mindspore.__name__, [name for name in ("torch._dynamo", "sympy") if name in sys.modules])
"""
    assert run_python("-c", script, **other_mindspore).stdout == "mindspore\nzoospore []\n"


def test_the_readmes_example(capsys):
    source = (ROOT / "README.md").read_text().partition("```python\n")[2].partition("```")[0]
    Path("readme.py").write_text(source)
    runpy.run_path("readme.py")
    assert capsys.readouterr().out.startswith(
        "[0.125 0.125]\n# 'halve_until_small' compiles with no fallback"
    )


def run_example(name, *arguments):
    done = run_python("-m", "zoospore", "run", ROOT / "examples" / name, *arguments, ZOOSPORE_STRICT="1")
    assert done.returncode == 0, done.stderr
    return done.stdout


def accuracies(*arguments):
    return [float(figure) for figure in re.findall(r"([\d.]+)%", run_example("train_lenet.py", *arguments))]


def test_the_gpt_learns_a_sentence_by_heart():
    sentence = "spores swim south, "
    Path("text.txt").write_text(sentence * 20)
    sizes = "--steps 150 --learning-rate 0.02 --context 8 --width 16 --heads 2 --layers 1"
    printed = run_example(
        "char_gpt.py", "text.txt", *sizes.split(), "--prompt", "spo", "--length", 35, "--temperature", 0
    )
    assert printed.splitlines()[-1] == sentence * 2


def test_the_physics_informed_network_finds_the_solution():
    printed = run_example("oscillator_pinn.py", "--steps", 400, "--frequency", 8, "--points", 32)
    assert float(re.match(r"Largest error: (\S+)\. ", printed)[1]) < 0.02
    assert Path("oscillator.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_learns_the_digits():
    trained, reloaded = accuracies()
    assert trained == reloaded >= 97


@pytest.mark.slow
def test_the_demo_learns_fashion_mnist():
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    assert min(accuracies("--data", folder)) >= 87


@pytest.mark.slow
@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_it_installs_and_compiles_without_a_c_compiler(source, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", source], check=True)
    Path("job.py").write_text("import mindspore as ms\nprint(ms.jit(lambda x: x.exp() + 1)(ms.ops.zeros(2)))")
    bare = {"PATH": "", "HOME": str(tmp_path), "ZOOSPORE_STRICT": "1"}
    assert subprocess.check_output(["env/bin/zoospore", "run", "job.py"], env=bare, text=True) == "[2. 2.]\n"


@pytest.mark.parametrize("module", [zoospore, zoospore.nn, zoospore.ops, zoospore.dataset, zoospore.train])
def test_nothing_is_exported_by_accident(module):
    public = {
        name for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, type(sys))
    }
    old = {f"zoospore.{path}".removeprefix(f"{module.__name__}.") for path in NAMES}
    if module is zoospore.ops:
        old |= {name for path in PATHS["ops"].split() for name in import_module(f"zoospore.{path}").__all__}
    # `import *` must not hide Python's own.
    assert public - old - {"bool", "float", "int"} <= set(module.__all__)
    assert all(hasattr(module, name) for name in module.__all__)
