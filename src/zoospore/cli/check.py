"""`zoospore check`: lists the MindSpore names in a project that zoospore lacks. Nothing is run."""

import argparse
import ast
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

#: A larger file is data or generated code, and is reported rather than parsed.
MOST_BYTES = 64 * 2**20
_ROOTS = ("mindspore", "zoospore")
_SUFFIXES = (".py", ".ipynb")
#: IPython's own lines, such as `%time f()` and `files = !ls`.
_MAGIC = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?(?:%+[A-Za-z]|![^=]).*$", re.MULTILINE)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("check", help="list the names that zoospore lacks", description=__doc__)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="a script, notebook or folder")
    parser.set_defaults(command=_check)


@cache
def _missing_part(name: str) -> str | None:
    """The shortest start of a dotted name that does not exist here."""
    parts, found = name.split("."), importlib.import_module("zoospore")
    for count, part in enumerate(parts[1:], 2):
        # What an instance or a function's result offers cannot be known from the text.
        if not isinstance(found, ModuleType | type):
            break
        if hasattr(found, part):
            found = getattr(found, part)
            continue
        try:
            found = importlib.import_module(".".join(["zoospore", *parts[1:count]]))
        except ImportError:
            return ".".join(parts[:count])
    return None


def _imports(tree: ast.AST) -> Iterator[tuple[int, str, str, str]]:
    """The line, the name imported, the local name and what that stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                yield alias.lineno, alias.name, alias.asname or root, alias.name if alias.asname else root
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            for alias in node.names:
                name = module if alias.name == "*" else f"{module}.{alias.name}"
                yield alias.lineno, name, alias.asname or alias.name, name


def _is_framework(name: str) -> bool:
    return name.partition(".")[0] in _ROOTS


def _bound_in(scope: ast.AST) -> set[str]:
    """A function's parameters and the names that it assigns, which hide imported ones."""
    names = set()
    for node in ast.walk(scope):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _uses(tree: ast.AST, aliases: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Each dotted name of the framework, with its line. `aliases` carries over from cell to cell."""
    for line, name, local, meaning in _imports(tree):
        if _is_framework(name):
            aliases[local] = meaning
            yield line, name
    pending = [(tree, frozenset[str]())]
    while pending:
        node, hidden = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            hidden |= _bound_in(node) & aliases.keys()
        root, path = node, list[str]()
        while isinstance(root, ast.Attribute):
            # A program may add an attribute of its own.
            path, root = [root.attr, *path] if isinstance(root.ctx, ast.Load) else path, root.value
        if path and isinstance(root, ast.Name) and root.id in aliases.keys() - hidden:
            yield root.lineno, ".".join([aliases[root.id], *path])
        else:
            pending += [(child, hidden) for child in ast.iter_child_nodes(node)]


def _sources(path: Path) -> Iterator[tuple[str, str | bytes]]:
    """The pieces of code in a file, each with the start of its location."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES // 2**20} MiB")
    if path.suffix.lower() != ".ipynb":
        yield str(path), path.read_bytes()
        return
    for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1):
        code = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
        if not code.lstrip().startswith("%%") or re.match(r"\s*%%(time|capture|writefile)", code):
            yield f"{path}:cell {number}", _MAGIC.sub(r"\1pass", code)


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        # Hidden folders and virtual environments hold other people's code.
        folders[:] = sorted(f for f in folders if f[0] != "." and not Path(folder, f, "pyvenv.cfg").exists())
        yield from (Path(folder, n) for n in sorted(names) if n[0] != "." and n.lower().endswith(_SUFFIXES))


def _findings(path: Path) -> Iterator[tuple[str, str | Exception]]:
    """Each location with the name that is missing there, or with the reason why it cannot be read."""
    aliases: dict[str, str] = {}
    try:
        sources = list(_sources(path))
    except (KeyError, TypeError):
        yield str(path), ValueError("it is not a notebook of format 4")
        return
    except (OSError, ValueError, RecursionError) as error:
        yield str(path), error
        return
    for place, source in sources:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, path.name)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            yield place, error
            continue
        missing = {(line, part) for line, name in _uses(tree, aliases) if (part := _missing_part(name))}
        yield from ((f"{place}:{line}", name) for line, name in sorted(missing))


def _check(options: argparse.Namespace) -> None:
    files = [file for path in options.paths for file in _files(path)]
    names, unread = set(), 0
    for file in files:
        for place, finding in _findings(file):
            if isinstance(finding, str):
                names.add(finding)
                print(f"{place}: {finding}")
            else:
                unread += 1
                print(f"{place}: cannot be read: {finding}", file=sys.stderr)
    print(f"Files: {len(files)}. Missing names: {len(names)}. Unread: {unread}.")
    sys.exit(1 if names else 2 if unread else 0)
