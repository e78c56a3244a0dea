"""Probability distributions, bijectors and Bayesian layers."""

from zoospore.nn.probability import bijector, bnn_layers, distribution

__all__ = ["bijector", "bnn_layers", "distribution"]
