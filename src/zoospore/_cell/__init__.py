"""Cell, the base class of every network."""
