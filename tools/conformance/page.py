"""Writes the measured part of docs/coverage.md."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).resolve().parents[2] / "docs" / "coverage.md"
START, END = "<!-- Written by `make coverage`. -->\n", "<!-- End of the figures. -->\n"

#: A row of the table, and the groups of the inventory that it counts. A group counts those below it.
PARTS = {
    "`Tensor`, `Parameter`, dtypes, sparse tensors": "Tensor Parameter dtype sparse",
    "`ops` functions and Primitives": "ops.function ops.primitive",
    "`mint`, with `nn`, `optim` and `distributed`": "mint",
    "`numpy`, `scipy`": "numpy scipy",
    "`nn`, `nn.probability`, initialisers, `experimental.optim`": "nn Cell initializer experimental",
    "`train`, `amp`, `boost`": "train amp boost",
    "`dataset` with its transforms, `mindrecord`": "dataset mindrecord",
    "`communication`, `context`, `runtime`, `hal`, `device_context`, `profiler`": (
        "communication context runtime hal device_context profiler"
    ),
    "The top level": "top",
    "`rewrite`, `graph`, `tools`, `utils` and the rest": "rewrite other",
    "`parallel`": "parallel",
}
UNDOCUMENTED = "ops.undocumented"


class Result(NamedTuple):
    """What became of one name, or of its examples."""

    name: str
    group: str
    #: Empty if all is well.
    fault: str


def _within(results: Iterable[Result], groups: str) -> list[Result]:
    return [each for each in results if {each.group, each.group.partition(".")[0]} & {*groups.split()}]


def _share(results: list[Result], with_percent: bool = False) -> str:
    good = sum(not each.fault for each in results)
    percent = f" ({1000 * good // len(results) / 10}%)" if with_percent and results else ""
    return f"{good:,} of {len(results):,}{percent}" if results else ""


def _row(title: str, names: list[Result], examples: list[Result], with_percent: bool = False) -> str:
    return f"| {title} | {_share(names, with_percent)} | {_share(examples, with_percent)} |\n"


def _listing(title: str, results: Iterable[Result]) -> str:
    """A paragraph of names, without the members of a class that is itself among them."""
    names = {each.name.removeprefix("mindspore.") for each in results}
    shown = sorted((name for name in names if name.rpartition(".")[0] not in names), key=str.lower)
    text = f"**{title}:** {', '.join(f'`{name}`' for name in shown)}."
    return f"\n{textwrap.fill(text, 130, break_long_words=False)}\n" if shown else ""


def figures(
    names: list[Result], examples: list[Result], added: Mapping[str, tuple[list[Result], list[Result]]]
) -> str:
    """The table and the lists. `added` has the names and examples that a later release brings."""
    documented = [each for each in names if each.group != UNDOCUMENTED]
    text = "| Part | Names | Examples |\n|---|---|---|\n"
    for title, groups in PARTS.items():
        text += _row(title, _within(names, groups), _within(examples, groups))
    text += _row("All that is documented", documented, examples, with_percent=True)
    outside = ([each for each in results if each.group != "parallel"] for results in (documented, examples))
    text += _row("All but `parallel`", *outside, with_percent=True)
    text += _row("`ops` names without a manual", _within(names, UNDOCUMENTED), [])
    for version, (new_names, new_examples) in added.items():
        text += _row(f"Added up to {version}", new_names, new_examples, with_percent=True)
        documented, examples = documented + new_names, examples + new_examples
    absent = {each.name for each in documented if each.fault == "absent"}
    text += _listing("Absent", (each for each in documented if each.name in absent))
    text += _listing("Other parameters", (e for e in documented if e.fault and e.name not in absent))
    return text + _listing("Failing examples", (e for e in examples if e.fault and e.name not in absent))


def write(text: str) -> None:
    before, start, rest = PAGE.read_text(encoding="utf-8").partition(START)
    _, end, after = rest.partition(END)
    if not (start and end):
        raise SystemExit(f"{PAGE} lacks the lines {START!r} and {END!r}, between which the figures go.")
    PAGE.write_text(f"{before}{START}\n{text}\n{END}{after}", encoding="utf-8")
