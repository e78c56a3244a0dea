"""The steps from a fused graph to the order in which it runs."""

from zoospore._graph.passes.pipeline import Pass
from zoospore._graph.schedule.gathering import gather_alike
from zoospore._graph.schedule.order import order_for_memory
from zoospore._graph.schedule.overlap import overlap_exchanges
from zoospore._graph.schedule.recomputation import recompute

SCHEDULE: tuple[Pass, ...] = (recompute, order_for_memory, gather_alike, overlap_exchanges)
