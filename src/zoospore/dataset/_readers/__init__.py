"""The datasets that start a pipeline."""
