"""Lazy graphs, the eager tape and their contexts."""
