"""The formulas of probability distributions, on payloads."""
