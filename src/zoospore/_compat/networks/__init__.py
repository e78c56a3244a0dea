"""The Primitives of networks that MindSpore keeps out of `ops`."""
