"""Eager calls that are decided once for each look of their arguments, and then only computed."""
