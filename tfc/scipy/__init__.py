"""SciPy's functions with SciPy's own signatures and conventions. Importing them imports nothing of SciPy's."""

from tfc.scipy import fft, linalg

__all__ = ["fft", "linalg"]
