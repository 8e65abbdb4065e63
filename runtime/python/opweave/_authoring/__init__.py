"""Kernels that are written in Python, and the check that finds a wrong node."""
