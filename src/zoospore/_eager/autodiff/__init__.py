"""Differentiation on the tape. It works alike on real tensors and on traced ones."""
