"""The CPU back end: fused regions become vectorised, threaded LLVM functions."""
