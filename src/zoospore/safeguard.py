"""Obfuscated weights, which give the right results only with secret metadata."""

from zoospore.train._obfuscation.networks import load_obf_params_into_net
from zoospore.train._obfuscation.weights import obfuscate_ckpt

__all__ = ["load_obf_params_into_net", "obfuscate_ckpt"]
