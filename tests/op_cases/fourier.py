"""Rows of the Fourier transforms."""

CASES = []
