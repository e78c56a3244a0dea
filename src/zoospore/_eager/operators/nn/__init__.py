"""The operators of networks: layers, losses, attention and images."""
