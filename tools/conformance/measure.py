"""Measures zoospore against the names and examples of an installed MindSpore, and writes docs/coverage.md.

MindSpore runs only the examples whose output here is not the documented one. The examples and what it
prints are its own text, so they are kept under build/ and stay out of the repository.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import page
from cases import Case
from compare import failure, is_as_documented
from inventory import Row
from page import Result
from runner import Run
from signatures import fault

import zoospore

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / "build" / "conformance"


class Release(NamedTuple):
    python: str
    version: str
    rows: list[Row]
    cases: list[Case]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _call(python: str, script: str, *args: str) -> str:
    """Runs one of these scripts, and gives what it writes to its last argument."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output.json")
        try:
            subprocess.run([python, HERE / script, *args, output], check=True, stdout=sys.stderr)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"{script} failed under {python}: {error}") from None
        return output.read_text(encoding="utf-8")


def _store(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def survey(python: str) -> Release:
    question = "from importlib.metadata import version; print(version('mindspore'))"
    try:
        version = subprocess.run(
            [python, "-c", question], check=True, capture_output=True, text=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(f"{python} is not a Python that has MindSpore.") from None
    sources = [(HERE / name).read_bytes() for name in ("cases.py", "inventory.py", "survey.py")]
    if not (path := CACHE / f"{version}-survey-{_digest(*sources)}.json").exists():
        _store(path, _call(python, "survey.py"))
    found = json.loads(path.read_text(encoding="utf-8"))
    return Release(python, version, [Row(*row) for row in found["rows"]], found["cases"])


def run(python: str, package: str, cases: list[Case]) -> list[Run]:
    if not cases:
        return []
    print(f"Running {len(cases)} examples on {package}.", file=sys.stderr)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as jobs:
        json.dump(cases, jobs)
        jobs.flush()
        return json.loads(_call(python, "runner.py", package, jobs.name))


def references(release: Release, cases: list[Case]) -> dict[str, list[Run]]:
    """MindSpore's runs of each case. Two show whether what it prints is random."""
    path = CACHE / f"{release.version}.json"
    known: dict[str, list[Run]] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    keys = {case["name"]: _digest(case["code"], case["expected"]) for case in cases}
    new = {key: case for case in cases if (key := keys[case["name"]]) not in known}
    for _ in range(2):
        for key, one in zip(new, run(release.python, "mindspore", [*new.values()]), strict=True):
            known.setdefault(key, []).append(one)
        new = {key: case for key, case in new.items() if any(known[key][0]["printed"])}
    _store(path, json.dumps(known))
    return {name: known[key] for name, key in keys.items()}


def measure(release: Release, wanted: set[str]) -> tuple[list[Result], list[Result]]:
    """What became of these names of the release, and of their examples."""
    names = [Result(row.name, row.group, fault(row)) for row in release.rows if row.name in wanted]
    cases = [case for case in release.cases if case["name"] in wanted and not case["skip"]]
    runs = list(zip(cases, run(sys.executable, "zoospore", cases), strict=True))
    peer = references(
        release, [c for c, ours in runs if ours["status"] == "ok" and not is_as_documented(c, ours)]
    )
    return names, [
        Result(c["name"], c["group"], failure(c, ours, peer.get(c["name"], []))) for c, ours in runs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help=f"a Python that has MindSpore {zoospore.__version__}")
    parser.add_argument("later", help="a Python that has a later release, of which the new names count")
    parser.add_argument("--name", nargs="+", help="only these, such as 'ops.sum*'; the page is not written")
    options = parser.parse_args()
    base, later = survey(options.python), survey(options.later)
    if base.version != zoospore.__version__:
        parser.error(f"{options.python} has MindSpore {base.version}, not {zoospore.__version__}.")
    old = {row.name for row in base.rows}
    new = {row.name for row in later.rows if row.group != page.UNDOCUMENTED} - old
    if options.name:
        chosen = {n for n in old | new if any(fnmatchcase(n, f"mindspore.{glob}") for glob in options.name)}
        old, new = old & chosen, new & chosen
    # The alias also reaches child processes through the environment, where it would hide MindSpore.
    environment = dict(os.environ)
    zoospore.install()
    os.environ.clear()
    os.environ.update(environment)
    names, examples = measure(base, old)
    added = measure(later, new)
    for each in (*names, *examples, *added[0], *added[1]):
        if each.fault and each.group != page.UNDOCUMENTED:
            print(f"== {each.name}: {each.fault}")
    print(text := page.figures(names, examples, {later.version: added}))
    if not options.name:
        page.write(text)


if __name__ == "__main__":
    main()
