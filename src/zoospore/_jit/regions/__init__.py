"""Transforms of recorded graphs: gradients of `cond` and loops, batching, and calls under the tape."""
