"""Helpers for writing a source, and for looking at its rows."""

from zoospore.dataset._readers.lines import LineReader
from zoospore.dataset.vision._drawing import imshow_det_bbox

__all__ = ["LineReader", "imshow_det_bbox"]
