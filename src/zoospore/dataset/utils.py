"""Helpers for writing a source."""

from zoospore.dataset._readers.lines import LineReader

__all__ = ["LineReader"]
