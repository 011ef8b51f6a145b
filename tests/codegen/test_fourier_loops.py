"""The CPU's Fourier kernels inside loops."""

import numpy as np
import pytest
from support.plans import launches_in, plan_of
from support.spectra import assert_accurate, random, widened

import tfc
from tfc.codegen.cpu.fourier.kernels import MakeTables, Transform
from tfc.codegen.plan.phases import LoopKernel


def evolve(xp, repeat, potential, psi):
    """Complex and real transforms, in loops within a loop."""

    def smooth(x):
        return xp.fft.irfft(xp.fft.rfft(x) * 0.9, x.shape[0])

    def step(psi):
        psi = xp.fft.fft(psi * xp.exp(1j * repeat(2, smooth, potential * psi.real)), norm="ortho")
        return xp.fft.ifft(repeat(2, lambda z: xp.fft.fft(z, norm="ortho"), psi * xp.exp(1j * potential)), norm="ortho")

    return xp.sum(abs(repeat(3, step, psi)) ** 4)


def in_python(count, step, x):
    for _ in range(count):
        x = step(x)
    return x


def compiled_loop(count, step, x):
    return tfc.fori_loop(0, count, lambda _, x: step(x), x)


@pytest.mark.parametrize("signature", [None, ("f64[n]", "c128[n]")])
def test_loops_and_their_gradients(signature):
    compiled = tfc.jit(tfc.value_and_grad(lambda *xs: evolve(tfc, compiled_loop, *xs)), signature=signature)
    for n in (15, 262, 40_000) if signature else (262,):
        rng = np.random.default_rng(n)
        (potential, direction), psi = random(rng, (2, n), is_complex=False), random(rng, (n,))
        value, gradient = compiled(potential, psi)
        below, at, above = (
            evolve(np, in_python, widened(potential) + h * direction, widened(psi)) for h in (-1e-7, 0, 1e-7)
        )
        assert float(value) == pytest.approx(at, rel=1e-13)
        assert np.asarray(gradient) @ direction == pytest.approx((above - below) / 2e-7, rel=1e-7)


def test_a_loop_is_one_kernel_whose_tables_are_made_once_before_it():
    def split_step(psi):
        return compiled_loop(100, lambda z: tfc.fft.ifft(psi * tfc.fft.fft(z)), psi)

    body = plan_of(split_step, "c128[n]").schedule.functions[-1].body
    loop = next(launch.kernel.loop for launch in launches_in(body) if isinstance(launch.kernel, LoopKernel))
    inside, everywhere = ([type(launch.kernel) for launch in launches_in(block)] for block in (loop.step.block, body))
    assert (inside.count(Transform), inside.count(MakeTables), everywhere.count(MakeTables)) == (2, 0, 1)


def test_a_length_may_change_from_step_to_step():
    def shrink(xp, z):
        return xp.fft.fft(z, norm="ortho")[1:]

    compiled = tfc.jit(lambda z: compiled_loop(9, lambda z: shrink(tfc, z), z), signature="c128[n]")
    z = random(np.random.default_rng(6), (135,))
    assert_accurate(compiled(z), in_python(9, lambda z: shrink(np, z), widened(z)), "", 9)


def test_many_lengths_in_one_loop():
    def padded(xp, x):
        return (
            sum(xp.fft.irfft(xp.fft.rfft(x, x.shape[1] + k), x.shape[1] + k)[:, : x.shape[1]] for k in range(12)) / 12
        )

    x = random(np.random.default_rng(7), (3, 20), is_complex=False)
    compiled = tfc.jit(lambda x: compiled_loop(2, lambda x: padded(tfc, x), x), signature="f64[a, b]")
    assert_accurate(compiled(x), widened(x), "", 4)
