"""What the array API standard asks beyond NumPy's functions. `docs/array-api.md` has the run of its own suite."""

import numpy as np
import pytest

import tfc


def standardised(x):
    xp = x.__array_namespace__(api_version="2024.12")
    floor = xp.full(x.shape[-1:], xp.finfo(x).eps, dtype=x.dtype, device=x.device)
    ranked = xp.sort(xp.asarray(x, device=x.device), descending=True)
    return xp.astype(ranked / xp.maximum(xp.std(x, axis=0, correction=1), floor), x.dtype, device=x.device)


def test_code_for_the_standard_compiles():
    x = np.random.default_rng(0).normal(size=(4, 3)).astype("f4")
    result = tfc.jit(standardised, signature=("f32[n, d]",))(x)
    assert result.dtype == tfc.float32
    np.testing.assert_allclose(result, -np.sort(-x) / x.std(0, ddof=1), rtol=1e-6)


def test_the_namespace_is_tfc():
    assert tfc.ones(1).__array_namespace__(api_version=tfc.__array_api_version__) is tfc
    with pytest.raises(ValueError, match=r"no array API version '2019\.01'"):
        tfc.ones(1).__array_namespace__(api_version="2019.01")


@pytest.mark.parametrize("kind", [None, "bool", "integral", "numeric", ("unsigned integer", "complex floating")])
def test_dtypes_are_those_of_numpy(kind):
    ours, theirs = tfc.__array_namespace_info__(), np.__array_namespace_info__()
    assert ours.dtypes(kind=kind) == theirs.dtypes(kind=kind)
    assert ours.default_dtypes(device=ours.default_device()) == theirs.default_dtypes()


def test_questions_about_dtypes():
    z = tfc.ones(2, tfc.complex64)
    assert (tfc.finfo(z).eps, tfc.finfo(z).dtype, type(tfc.finfo(z).max)) == (2**-23, tfc.float32, float)
    assert tfc.iinfo(tfc.ones(1, tfc.int8)).min == -128
    assert (np.can_cast(z, "c16"), np.can_cast(z, "f8")) == (True, False)
    assert (np.iscomplexobj(z), np.isrealobj(z), tfc.isdtype(z.dtype, tfc.complex64)) == (True, False, True)
    with pytest.raises(tfc.DTypeError, match="finfo does not describe int8"):
        tfc.finfo(tfc.int8)
    with pytest.raises(ValueError, match="no kind of dtype 'float'"):
        tfc.isdtype(z.dtype, "float")


def test_a_copy_that_is_forbidden_is_refused():
    x = tfc.ones(2)
    assert np.shares_memory(np.asarray(tfc.asarray(x, copy=False)), np.asarray(x))
    for make in (lambda: tfc.asarray(np.ones(2), copy=False), lambda: tfc.asarray(x, tfc.float32, copy=False)):
        with pytest.raises(ValueError, match="must copy"):
            make()


def test_a_device_is_checked():
    with pytest.raises(tfc.DeviceError, match="no target 'tpu'"):
        tfc.zeros(2, device="tpu")
