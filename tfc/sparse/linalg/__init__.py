"""Matrix-free solvers, with SciPy's names and arguments."""
