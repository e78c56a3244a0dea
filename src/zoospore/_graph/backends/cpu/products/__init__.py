"""The kernels for `contract`: matrix products, and every pass of a convolution."""
