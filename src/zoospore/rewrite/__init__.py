"""Editing a network by the statements of its `construct`."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.rewrite._interface import Node, SymbolTree
from zoospore.rewrite._patterns import PatternEngine, PatternNode, Replacement, VarNode
from zoospore.rewrite._statements import NodeType
from zoospore.rewrite._values import ScopedValue, ValueType

__all__ = [
    "Node", "NodeType", "PatternEngine", "PatternNode", "Replacement", "ScopedValue", "SymbolTree",
    "ValueType", "VarNode",
]
# fmt: on
