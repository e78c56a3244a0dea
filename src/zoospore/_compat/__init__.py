"""The `mindspore` alias, and the import paths that MindSpore programs use."""
