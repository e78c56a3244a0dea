"""Export to ONNX."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._exchange.exporting import export_onnx as export

__all__ = [
    "export",
]
# fmt: on
