"""Attention a block of scores at a time, so that no more of them than fit the cache ever exist."""
