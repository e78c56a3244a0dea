"""The operators of network layers, with PyTorch's signatures."""

# fmt: off

__all__: list[str] = []
# fmt: on
