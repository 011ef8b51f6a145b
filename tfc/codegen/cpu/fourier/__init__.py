"""Fourier transforms as kernels. Each lane of a vector holds a transform of its own, so no butterfly shuffles."""
