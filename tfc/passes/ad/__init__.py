"""Differentiation. Reverse mode is `linearize` followed by `transpose`."""
