"""The passes, in the order in which they run. Constants are folded whenever a pass rebuilds the graph."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from zoospore._graph.ir.graph import Graph, TensorType
from zoospore._graph.ir.verifier import verify
from zoospore._graph.passes.assembly import place_pieces
from zoospore._graph.passes.boundary import own_results
from zoospore._graph.passes.bounds import guard_indices
from zoospore._graph.passes.deferral import Deferral
from zoospore._graph.passes.elimination import remove_common, remove_dead
from zoospore._graph.passes.fusion import fuse
from zoospore._graph.passes.in_place import write_in_place
from zoospore._graph.passes.indexing import lower_indexing
from zoospore._graph.passes.loops import defer_products, hoist_invariants
from zoospore._graph.passes.lowering import check_operands, decompose, drop_gradient_markers
from zoospore._graph.passes.patterns.attention import form_attention
from zoospore._graph.passes.patterns.logits import block_logits
from zoospore._graph.passes.saving import saver
from zoospore._graph.passes.simplify import (
    absorb_additions,
    simplify_views,
    sink_broadcasts,
    split_reductions,
)
from zoospore._graph.passes.slices import join_slices

Pass = Callable[[Graph], Graph]


def is_fusing() -> bool:
    return os.environ.get("ZOOSPORE_FUSE") != "0"


def optimise(
    graph: Graph, layouts: Sequence[TensorType | None], fusing: bool = True, schedule: Sequence[Pass] = ()
) -> Graph:
    """`schedule` holds the steps that follow fusion.

    `ZOOSPORE_FUSE=0` leaves every operator to the library; `ZOOSPORE_VERIFY=1` checks each step.
    """
    fusing &= is_fusing()
    prune = partial(remove_dead, keeps_errors=True)
    deferral = Deferral()
    passes: list[Pass | None] = [
        drop_gradient_markers,
        check_operands,
        prune,
        form_attention if fusing else None,
        block_logits if fusing else None,
        join_slices,
        defer_products,
        guard_indices,
        lower_indexing if fusing else None,
        decompose if fusing else None,
        simplify_views,
        hoist_invariants,
        split_reductions if fusing else None,
        sink_broadcasts,
        remove_common,
        prune,
        absorb_additions,
        write_in_place if fusing else None,
        deferral.defer_checks,
        partial(own_results, wanted=layouts),
        place_pieces,
        *([fuse, *schedule] if fusing else []),
        deferral.read_checks,
    ]
    save = saver()
    save("traced", graph)
    is_ordered = False
    for run in filter(None, passes):
        graph = run(graph)
        is_ordered |= getattr(run, "func", run) is own_results
        save(getattr(run, "func", run).__name__, graph)
        if os.environ.get("ZOOSPORE_VERIFY") == "1":
            verify(graph, is_ordered)
    return graph
