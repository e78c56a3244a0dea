"""NumPy's functions, on Tensors."""

# fmt: off

__all__: list[str] = []
# fmt: on
