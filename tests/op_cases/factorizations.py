"""Rows of the factorisations and solves."""

CASES = []
