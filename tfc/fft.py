"""Discrete Fourier transforms, with NumPy's names."""

__all__: list[str] = []
