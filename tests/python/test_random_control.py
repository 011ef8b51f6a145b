"""A random program gives NumPy's results, or is refused because its names may share an array that it changes."""

import numpy as np
import pytest
from support.random_control import program_of, source_of

import tfc
from tfc.frontend.tracing.function import EagerFunction

SIGNATURE = ("f64[n]", "f64[n]")


def with_arguments(program):
    def whole(x, y):
        a, b = x * 1, y * 1
        return *program(a, b), a, b

    return whole


def agrees(seed, folder, is_compiled):
    """False if it is refused. The interpreter spares most of the programs a compile."""
    whole, rng = with_arguments(program_of(seed, folder)), np.random.default_rng(seed)
    jitted = tfc.jit(whole, signature=SIGNATURE if seed % 2 else None)
    try:
        for size in (4, 7, 7, 7) if seed % 2 else (6, 6, 6):
            arguments = list(rng.uniform(-1, 1, (2, size)))
            found = (
                jitted(*arguments) if is_compiled else EagerFunction(jitted.lower(*arguments).function).run(arguments)
            )
            for x, y in zip(found, whole(*arguments), strict=True):
                np.testing.assert_allclose(x, y, 1e-9, 1e-11, err_msg=source_of(seed))
    except (tfc.AliasError, tfc.TracerError, tfc.ShapeError) as error:
        assert "share" in error.message or "the same" in error.message or "first array" in error.message, source_of(
            seed
        )
        return False
    return True


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.sampled(4)
def test_interpreted(batch, tmp_path):
    assert np.mean([agrees(seed, tmp_path, False) for seed in range(50 * batch, 50 * batch + 50)]) > 0.6


def test_compiled(tmp_path):
    assert np.mean([agrees(seed, tmp_path, True) for seed in range(1000, 1020)]) > 0.6
