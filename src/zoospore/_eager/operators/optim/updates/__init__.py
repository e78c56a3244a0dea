"""The update rule of each optimizer, for one weight.

A rule is a function `rule(w, g, *state, *settings)` of payloads, which changes the weight and its state in
place. `steps.apply` runs one on Tensors, for the optimizers and for the Primitives alike.
"""
