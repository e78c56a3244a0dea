"""Sizes that are known only at run time: their algebra, the guards on them, and their evaluation."""
