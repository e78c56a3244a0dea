"""A rank's plan in words, for `explain` and the dry run."""

import resource
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from zoospore._distributed import groups
from zoospore._distributed.layouts import Split, count
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Graph
from zoospore._graph.partition.costs import Cost
from zoospore._graph.partition.driver import LOOP
from zoospore._graph.partition.planning import Choice
from zoospore._graph.passes.rewriting import inline


def with_writes(graph: Graph, written: Sequence[int]) -> Graph:
    """For a graph whose last outputs are the new values of the inputs at these positions."""
    builder = Builder()
    inputs = [builder.input(value.type) for value in graph.inputs]
    outputs, kept = inline(builder, graph, inputs), len(graph.outputs) - len(written)
    for at, value in zip(written, outputs[kept:], strict=True):
        builder.emit(ops.WRITE, inputs[at], value)
    return builder.finish(outputs[:kept])


def _megabytes(size: float) -> str:
    return f"{size / 2**20:,.{0 if size >= 2**24 else 3}f} MB"


def _process_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _layouts(splits: Mapping[str, Split]) -> Iterator[str]:
    """Parameters that are split alike share a line."""
    first: dict[Split, str] = {}
    for name, split in splits.items():
        first.setdefault(split, name)
    for split, alike in Counter(splits.values()).items():
        line = f"#     {first[split]}{f' and {alike - 1} more' * (alike > 1)}: {list(split.shape)}"
        line += f" in {' x '.join(str(count(axes)) for axes in split.spec)} blocks" * any(split.spec)
        line += f", {count(split.optimizer_axes)} of them by the optimizer" * bool(split.optimizer_axes)
        yield line + (f", on stage {split.stage.start // len(split.stage)}" if split.stage else "")


def describe(graph: Graph, splits: Mapping[str, Split], choice: Choice, stages: int, cost: Cost) -> list[str]:
    rank, size, *_ = groups.place()
    traits = [f"stage {rank // (size // stages)} of {stages}"] if stages > 1 else []
    traits += [f"{node.kwargs['driver'].count} micro-batches" for node in graph.nodes if node.op is LOOP]
    traits += [] if choice.batch is None else [f"the batch in {count(choice.batch)}"]
    traits += [f"the products in {count(choice.model)}"] if choice.model else []
    traits += [f"optimizer level {choice.sharding.level}"] if choice.sharding else []
    alone = f", beside {_megabytes(_process_bytes())} for the process" if groups.job.is_simulated else ""
    return [
        f"# Plan for rank {rank} of {size}{': ' * bool(traits)}{', '.join(traits)}",
        *_layouts(splits),
        f"# Predicted memory: {_megabytes(cost.memory)} ({_megabytes(cost.held)} of Parameters and "
        f"arguments, {_megabytes(cost.temporary)} of temporaries){alone}",
        f"# Predicted traffic: {_megabytes(cost.sent.total())} sent in {cost.exchanges.total()} exchanges",
        *(
            f"#     {name} among {ranks} ranks: {times}, {_megabytes(cost.sent[name, ranks])}"
            for (name, ranks), times in cost.exchanges.items()
        ),
    ]
