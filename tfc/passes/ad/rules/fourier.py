"""Rules of the Fourier transforms."""
