"""Callbacks, which `Model` calls around each run, epoch and step."""
