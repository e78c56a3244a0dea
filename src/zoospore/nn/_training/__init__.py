"""Cells that join a network with its loss and its optimizer. They leave Parameter names alone."""
