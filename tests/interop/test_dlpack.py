"""DLPack with NumPy, PyTorch and JAX: what is shared, and the layouts that cannot be."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import tfc

BASE = np.arange(12.0).reshape(3, 4)
LIBRARIES = pytest.mark.parametrize("library", [np, torch, jnp], ids=lambda library: library.__name__)
VIEWS = {
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1],
    "one reversed row": lambda x: x[:1][::-1],
    "strided": lambda x: x[:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 4)),
    "empty": lambda x: x[:0],
    "scalar": lambda x: x[1, 2],
    "imaginary part": lambda x: (x * 1j).imag,
}
twice = tfc.jit(lambda x: 2 * x, signature=("[m, n]",))


@pytest.fixture(autouse=True)
def jax_in_double_precision():
    with jax.enable_x64():
        yield


def address(x):
    return np.from_dlpack(x).ctypes.data


@LIBRARIES
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "float64", "complex128"])
def test_import_shares_memory(library, dtype):
    foreign = library.asarray(BASE.astype(dtype))
    x = tfc.from_dlpack(foreign, copy=False)
    assert address(x) == address(tfc.from_dlpack(foreign)) == address(foreign)
    np.testing.assert_array_equal(np.asarray(x), BASE.astype(dtype), strict=True)


@LIBRARIES
def test_export_shares_memory_and_keeps_it_alive(library):
    x = twice(library.asarray(BASE))
    foreign, memory = library.from_dlpack(x), weakref.ref(x._host)
    assert address(foreign) == address(x)
    del x
    gc.collect()
    assert memory() is not None
    assert foreign.tolist() == (2 * BASE).tolist()


@LIBRARIES
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_is_exported(library, view):
    assert library.from_dlpack(view(tfc.asarray(BASE))).tolist() == view(BASE).tolist()


def test_only_from_dlpack_sees_later_changes():
    foreign = torch.ones((1, 2), dtype=torch.float64)
    shared = tfc.from_dlpack(foreign)
    copies = [tfc.from_dlpack(foreign, copy=True), tfc.asarray(foreign), tfc.transpose(foreign), twice(foreign)]
    foreign.zero_()
    assert not shared.any()
    assert all(x.all() for x in copies)


def test_an_exported_copy_can_be_written():
    x = tfc.asarray(BASE)
    torch.from_dlpack(x, copy=True).zero_()
    assert x.tolist() == BASE.tolist()


def test_jax_does_not_write_into_an_array_that_it_is_told_to_reuse():
    x = twice(BASE)
    jax.jit(jnp.negative, donate_argnums=0)(jnp.from_dlpack(x)).block_until_ready()
    assert x.tolist() == (2 * BASE).tolist()


@pytest.mark.parametrize("read", [tfc.from_dlpack, tfc.asarray])
def test_lazy_conjugates_of_pytorch_keep_their_sign(read):
    conjugate = torch.tensor([1 + 2j]).conj()
    assert (read(conjugate).tolist(), read(conjugate.imag).tolist()) == ([1 - 2j], [-2])


def test_copy_false_is_refused_where_a_copy_is_needed():
    for foreign in (torch.tensor([1j]).conj(), BASE.astype(">f8")):
        with pytest.raises(tfc.SharingError, match="needs a copy"):
            tfc.from_dlpack(foreign, copy=False)
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(tfc.asarray(BASE)[::-1], copy=False)


def test_a_derivative_is_not_dropped_in_either_direction():
    with pytest.raises(tfc.DTypeError, match="detach"):
        tfc.from_dlpack(torch.ones(2, requires_grad=True))
    with pytest.raises(tfc.TracerError, match="drop its derivative"):
        tfc.grad(lambda x: torch.from_dlpack(x).sum())(BASE)


@pytest.mark.parametrize("foreign", [[1.0], torch.ones(2, dtype=torch.bfloat16), torch.ones(2, device="meta")])
def test_what_cannot_be_read_is_refused(foreign):
    with pytest.raises(tfc.DTypeError):
        tfc.from_dlpack(foreign)
