"""Fields on grids, evolved by stencils and by FFTs."""

from functools import partial

import numpy as np

from benchmarks.formulas import Case


def phase_field(xp, u):
    """Allen and Cahn's equation on a torus."""

    def step(_, u):
        around = xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1)
        return u + 0.1 * (around - 4 * u + u - u**3)

    return xp.sum(xp.fori_loop(0, 20, step, u) ** 2)


def waves(xp, speeds, u):
    """Leapfrog between fixed walls."""
    before = u
    for _ in range(10):
        p = xp.pad(u, 1)
        laplacian = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u
        before, u = u, 2 * u - before + speeds**2 * laplacian
    return xp.sum(u**2)


def heat(xp, conductivity, u):
    def step(_, u):
        p, inner = xp.pad(u, 1), slice(1, -1)
        around = p[2:, inner, inner] + p[:-2, inner, inner] + p[inner, 2:, inner] + p[inner, :-2, inner]
        return u + conductivity * (around + p[inner, inner, 2:] + p[inner, inner, :-2] - 6 * u)

    return xp.sum(xp.fori_loop(0, 8, step, u) ** 2)


def split_step(steps, is_unrolled, xp, potential, psi, x, k):
    """The spread of a condensate under Gross and Pitaevskii's equation."""
    drift = xp.exp(-0.005j * k**2)

    def step(_, psi):
        psi = psi * xp.exp(-0.01j * (potential + xp.real(psi) ** 2 + xp.imag(psi) ** 2))
        return xp.fft.ifft(drift * xp.fft.fft(psi))

    if is_unrolled:
        for i in range(steps):
            psi = step(i, psi)
    else:
        psi = xp.fori_loop(0, steps, step, psi)
    return xp.sum(x**2 * (xp.real(psi) ** 2 + xp.imag(psi) ** 2))


def vorticity(xp, w, kx, ky):
    """Pseudo-spectral steps of Navier and Stokes's equations on a torus."""
    kx, ky = kx[:, None], ky[None, :]
    squares = kx**2 + ky**2
    inverse = 1 / xp.where(squares == 0, 1.0, squares)
    to_grid = partial(xp.fft.irfft2, s=w.shape)

    def step(_, modes):
        u, v = to_grid(1j * ky * inverse * modes), to_grid(-1j * kx * inverse * modes)
        advection = u * to_grid(1j * kx * modes) + v * to_grid(1j * ky * modes)
        return (modes - 0.01 * xp.fft.rfft2(advection)) / (1 + 1e-4 * squares)

    return xp.sum(to_grid(xp.fori_loop(0, 8, step, xp.fft.rfft2(w))) ** 2)


def cases():
    uniform = np.random.default_rng(0).uniform
    yield Case("20 steps of a stencil by `roll`, 256x256", phase_field, (uniform(-1, 1, (256, 256)),), ("[m, n]",))
    arrays = uniform(0.3, 0.6, (384, 384)), uniform(-1, 1, (384, 384))
    yield Case("10 steps of a stencil by slices and `pad`, 384x384", waves, arrays, ("[m, n]",) * 2)
    arrays = uniform(0.05, 0.15, (48, 48, 48)), uniform(-1, 1, (48, 48, 48))
    yield Case("8 steps of a 3D stencil, 48x48x48", heat, arrays, ("[l, m, n]",) * 2)
    x = np.linspace(-20, 20, 2048, endpoint=False)
    arrays = x**2 / 8, np.exp(-(x**2) + 1j * x), x, 2 * np.pi * np.fft.fftfreq(len(x), x[1] - x[0])
    yield Case("20 split steps of 2,048, unrolled", partial(split_step, 20, True), arrays, ("[n]",) * 4, [0])
    yield Case("100 split steps of 2,048, in a loop", partial(split_step, 100, False), arrays, ("[n]",) * 4, [0])
    arrays = uniform(-1, 1, (128, 128)), np.fft.fftfreq(128, 1 / 128), np.fft.rfftfreq(128, 1 / 128)
    yield Case("8 steps of a spectral solver, 128x128", vorticity, arrays, ("[m, n]", "[m]", "[n // 2 + 1]"), [0])
