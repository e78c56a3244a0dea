"""How each traced operator is said with a `Writer`'s operations, once for all formats."""

from zoospore._exchange.rules import arrangement, layers, pointwise, reductions
from zoospore._exchange.rules.table import RULES

__all__ = ["RULES", "arrangement", "layers", "pointwise", "reductions"]
