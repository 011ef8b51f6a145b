"""Operands for Fourier transforms, and their errors against references in long double."""

import numpy as np


def random(rng, shape, real="float64", is_complex=True):
    parts = rng.normal(size=(2, *shape)).astype(real)
    return parts[0] + 1j * parts[1] if is_complex else parts[0]


def widened(x):
    return x.astype(np.result_type(x.dtype, np.longdouble))


def error_of(found, exact):
    """In the 2-norm, as a multiple of the machine's epsilon."""
    found = np.asarray(found)
    assert found.shape == exact.shape
    return np.linalg.norm((found - exact).ravel()) / np.linalg.norm(exact.ravel()) / np.finfo(found.dtype).eps


def assert_accurate(found, exact, note, transforms=1):
    assert error_of(found, exact) < 4 * transforms**0.5, note
