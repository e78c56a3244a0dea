"""Merging and re-cutting checkpoints that several ranks saved, in one process."""
