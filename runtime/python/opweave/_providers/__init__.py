"""Execution providers and their devices."""
