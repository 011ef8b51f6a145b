"""The operators, methods, protocols and names by which Python and NumPy reach tfc's functions."""
