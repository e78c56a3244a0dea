"""The operators of MindSpore's private modules that work on numbers, sequences, types and arrays."""
