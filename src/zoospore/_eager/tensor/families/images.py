"""Sliding windows as methods."""

from __future__ import annotations

from zoospore._core.holder import Holder
from zoospore._eager.operators.nn import patches
from zoospore._eager.tensor.methods import method


class ImageMethods(Holder):
    __slots__ = ()

    col2im = method(patches.col2im)
    fold = method(patches.fold)
    unfold = method(patches.unfold)
