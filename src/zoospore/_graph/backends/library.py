"""The back end for whatever has no generated kernel: it calls PyTorch's."""

from zoospore._graph.backends.base import Backend, backend_of
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node

aten = ops.aten


class Library(Backend):
    def writes_into(self, node: Node) -> bool:
        is_product = node.op in (aten.mm.default, aten.addmm.default, aten.bmm.default)
        return is_product and backend_of(node.outputs[0]).plans_memory
