"""Our own operators in torch's dispatcher, each of which a graph records as one call."""

from collections.abc import Callable
from typing import Any

import torch

_library = torch.library.Library("zoospore", "FRAGMENT")


def define(schema: str) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function of payloads one operator, so it may read their values and still be compiled.

    It must be pure, accept zeros (a trace learns its result's types from them) and return fresh tensors
    whose shapes do not depend on values. It has no gradient until `with_gradient` gives it one.
    """

    def register(function: Callable[..., Any]) -> Any:
        name = _library.define(schema)
        _library.impl(name, function, "CompositeExplicitAutograd")
        return getattr(torch.ops.zoospore, name).default

    return register
