"""Scrambling a checkpoint, and a network that undoes that on its activations."""
