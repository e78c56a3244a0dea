"""The padding layers that `nn` lacks."""

from collections.abc import Sequence

from zoospore.nn._layers.padding import LastAxesPad


class ZeroPad1d(LastAxesPad):
    """Pads the last axis with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(1, padding, "constant")


class ZeroPad3d(LastAxesPad):
    """Pads the last three axes with zeros."""

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__(3, padding, "constant")
