"""What turns a graph's nodes into kernels, for each kind of device."""
