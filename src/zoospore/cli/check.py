"""`zoospore check`: lists a project's MindSpore names and keywords that zoospore lacks. Nothing is run."""

import argparse
import ast
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoospore.cli.names import missing_names

#: A larger file is data or generated code, and is reported rather than parsed.
MOST_BYTES = 64 * 2**20
_SUFFIXES = (".py", ".ipynb")
#: IPython's own lines, such as `%time f()` and `files = !ls`.
_MAGIC = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?(?:%+[A-Za-z]|![^=]).*$", re.MULTILINE)


def add_command(commands: Any) -> None:
    parser = commands.add_parser("check", help="list the names that zoospore lacks", description=__doc__)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path, help="a script, notebook or folder")
    parser.set_defaults(command=_check)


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
        yield from ((f"{place}:{line}", name) for line, name in sorted(set(missing_names(tree, aliases))))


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
