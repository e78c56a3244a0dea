"""Operators between ranks."""
