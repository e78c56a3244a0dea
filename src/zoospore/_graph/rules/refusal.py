"""Saying what cannot be exported, and where it is."""

import linecache

from zoospore._graph.ir.graph import Node


class Unsupported(RuntimeError):
    """Part of a model cannot be exported. `export` raises it as a `NotImplementedError`."""


def operator_of(node: Node) -> str:
    """The name of the library's operator, without its namespace."""
    return str(node.op).removeprefix("aten.")


def describe(node: Node) -> str:
    """The operator as the user called it, with the Cell and the line."""
    file, line, cell, operator, _ = node.origin
    inner = operator_of(node).removesuffix(".default")
    text = f"'{operator}' ({inner})" if operator and operator != inner else f"'{inner}'"
    place = f", at {file}:{line}: {linecache.getline(file, line).strip()}" if file else ""
    return f"{text}{f' in {cell}' if cell else ''}{place}"
