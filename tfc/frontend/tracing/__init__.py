"""Turning a Python function into one of the dialect, with what it changes in its arguments as further results."""
