"""Library operators as the nodes that the CPU has kernels for."""
