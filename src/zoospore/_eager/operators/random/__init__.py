"""Random samples and probability distributions."""
