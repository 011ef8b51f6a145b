"""tfc beside JAX, PyTorch and NumPy: `python -m benchmarks --help`."""
