"""The results: `trace_view.json` in Chrome's trace format, and the table that sums it up."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from zoospore._core.files import atomic_write
from zoospore.profiler._recording import Span

TRACE_FILE = "trace_view.json"
_ROWS, _NAME_WIDTH = 25, 56
#: These need not nest with the calls, so they get tracks of their own and count for no time in the table.
_TRACKS = {"step": 0, "range": 1}
Event = dict[str, Any]


def events_of(spans: Sequence[Span]) -> list[Event]:
    """Times are in microseconds."""
    pid, zero = os.getpid(), min((span.start for span in spans), default=0)
    events: list[Event] = [
        {"ph": "M", "name": "thread_name", "pid": pid, "tid": track, "args": {"name": f"{category}s"}}
        for category, track in _TRACKS.items()
    ]
    for name, category, start, end, thread, details in spans:
        place = {"pid": pid, "tid": _TRACKS.get(category, thread), "args": details}
        times = {"ts": (start - zero) / 1000, "dur": (end - start) / 1000}
        events.append({"ph": "X", "name": name, "cat": category, **times, **place})
        if "bytes in use" in details:
            used = {"MiB": details["bytes in use"] / 2**20}
            events.append({"ph": "C", "name": "memory", "ts": (end - zero) / 1000, "pid": pid, "args": used})
    return events


def in_steps(events: list[Event], steps: Collection[int] | None) -> list[Event]:
    if steps is None:
        return events
    chosen = [e for e in events if e.get("cat") == "step" and e["args"]["step"] in steps]
    windows = [(event["ts"], event["ts"] + event["dur"]) for event in chosen]
    return [e for e in events if "ts" not in e or any(start <= e["ts"] < end for start, end in windows)]


def totals(events: Iterable[Event]) -> dict[tuple[str, str], dict[str, float]]:
    """By name and category: calls, microseconds with and without the spans inside, and bytes of results."""
    found: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(int))
    around: dict[int, list[tuple[float, dict[str, float]]]] = defaultdict(list)
    spans = [event for event in events if event["ph"] == "X" and event["cat"] not in _TRACKS]
    for span in sorted(spans, key=lambda event: (event["ts"], -event["dur"])):
        row, outer, duration = found[span["name"], span["cat"]], around[span["tid"]], span["dur"]
        while outer and outer[-1][0] <= span["ts"]:
            outer.pop()
        if outer:
            outer[-1][1]["self"] -= duration
        outer.append((span["ts"] + duration, row))
        row["calls"] += 1
        row["total"] += duration
        row["self"] += duration
        row["bytes"] += span["args"].get("bytes", 0)
    return found


def table(events: Sequence[Event]) -> str:
    rows = sorted(totals(events).items(), key=lambda item: -item[1]["self"])
    whole = sum(row["self"] for _, row in rows) or 1
    lines = [f"{'name':{_NAME_WIDTH}} {'kind':12}  calls   total ms    self ms  self %  results MiB"]
    by_kind: dict[str, float] = defaultdict(float)
    for at, ((name, category), row) in enumerate(rows):
        by_kind[category] += row["self"]
        if at < _ROWS:
            times = f"{row['total'] / 1000:10.3f} {row['self'] / 1000:10.3f} {100 * row['self'] / whole:7.1f}"
            size = f"{row['bytes'] / 2**20:12.2f}" if row["bytes"] else ""
            lines.append(
                f"{name:{_NAME_WIDTH}.{_NAME_WIDTH}} {category:12} {row['calls']:6} {times} {size}".rstrip()
            )
    ranked = sorted(by_kind.items(), key=lambda item: -item[1])
    lines.append("By kind: " + ", ".join(f"{kind} {spent / 1000:.1f} ms" for kind, spent in ranked))
    if used := [event["args"]["MiB"] for event in events if event["ph"] == "C"]:
        lines.append(f"Memory in use: {used[0]:.1f} MiB at first, {max(used):.1f} MiB at most")
    return "\n".join(lines)


def write(path: Path, trace: dict[str, Any], pretty: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, durable=False) as temporary:
        temporary.write_text(json.dumps(trace, indent=1 if pretty else None), encoding="utf-8")


def show(path: Path, events: Sequence[Event]) -> None:
    print(table(events), f"The trace is in {path}", sep="\n")


def analyse(
    profiler_path: str | os.PathLike[str],
    max_process_number: int = 1,
    pretty: bool = False,
    step_list: Collection[int] | None = None,
    data_simplification: bool = True,
) -> None:
    """Prints the table of each trace below a folder, for some steps or all. `pretty` indents the files."""
    if not (paths := sorted(Path(profiler_path).rglob(TRACE_FILE))):
        raise ValueError(f"For 'analyse', there is no {TRACE_FILE} below {str(profiler_path)!r}.")
    for path in paths:
        trace = json.loads(path.read_text(encoding="utf-8"))
        if pretty:
            write(path, trace, pretty)
        show(path, in_steps(trace["traceEvents"], step_list))
