"""`to_torch` against PyTorch's own derivatives and its gradcheck."""

import sys

import numpy as np
import pytest
import torch

import tfc
from tfc.interop import to_torch


def formula(library, z, weights):
    y = library.sin(z) * z.conj() @ (weights["w"] + 0j)
    return {"y": y, "norm": (abs(y) ** 2).sum(), "best": weights["w"].argmax()}


compiled = tfc.jit(lambda z, weights: formula(tfc, z, weights), signature=("c128[n, d]", {"w": "f64[d]"}))
op = to_torch(compiled)
roots = to_torch(tfc.jit(lambda x, scale: (x * scale, tfc.sqrt(x)), signature=("f64[n]", "f64[n]")))


def vector_of(z, w):
    return op(z, {"w": w})["y"]


def arguments(n, d):
    torch.manual_seed(n)
    return torch.randn(n, d, dtype=torch.complex128, requires_grad=True), torch.randn(d).double().requires_grad_()


@pytest.mark.slow
@pytest.mark.xdist_group("to_torch")
def test_values_and_gradients_are_those_of_pytorch_for_every_size():
    counts = []
    for z, w in (arguments(2, 3), arguments(5, 1), arguments(4, 2)):
        # A lazy conjugate, in and out.
        found, expected = op(z.conj(), {"w": w}), formula(torch, z.conj(), {"w": w})
        torch.testing.assert_close(found, expected, rtol=1e-13, atol=1e-13)
        losses = (results["y"].conj().imag.sum() + results["norm"] for results in (found, expected))
        torch.testing.assert_close(*(torch.autograd.grad(loss, (z, w)) for loss in losses), rtol=1e-12, atol=1e-12)
        counts.append(compiled.compile_count)
    assert len(set(counts)) == 1
    assert not found["best"].requires_grad


@pytest.mark.slow
@pytest.mark.xdist_group("to_torch")
def test_gradcheck_in_both_modes_and_to_second_order():
    assert torch.autograd.gradcheck(vector_of, arguments(2, 2), check_forward_ad=True)
    # Each subset of the cotangents would be a compile, and the test of an unused result covers those.
    assert torch.autograd.gradgradcheck(vector_of, arguments(2, 2), check_undefined_grad=False)


@pytest.mark.xdist_group("roots")
def test_an_unused_result_adds_no_nan_and_a_numpy_argument_may_change():
    x, scale = torch.zeros(2, dtype=torch.float64, requires_grad=True), np.array([2.0, 3.0])
    result = roots(x, scale=scale)[0]
    scale[:] = 0
    result.sum().backward()
    assert x.grad.tolist() == [2, 3]


@pytest.mark.slow
@pytest.mark.xdist_group("roots")
def test_torch_func():
    jacobian = torch.func.jacrev(lambda x: roots(x, np.array([2.0, 3.0]))[0])(torch.ones(2, dtype=torch.float64))
    assert jacobian.tolist() == [[2, 0], [0, 3]]


@pytest.mark.xdist_group("roots")
def test_a_tensor_that_changed_before_the_backward_pass_is_an_error():
    x, scale = torch.ones(2, dtype=torch.float64, requires_grad=True), torch.ones(2, dtype=torch.float64)
    result = roots(x, scale)[0]
    scale.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_static_arguments_constants_and_sizes_that_depend_on_data():
    table = np.arange(300.0)
    chosen = to_torch(tfc.jit(lambda x, side, by: by * (x * table)[x > 0 if side == "+" else x < 0], static_argnums=1))
    x = torch.linspace(-1, 1, 300, dtype=torch.float64, requires_grad=True)
    chosen(x, "+", 2.0).sum().backward()
    assert x.grad.tolist() == np.where(table >= 150, 2 * table, 0).tolist()


@pytest.mark.parametrize(
    ("x", "error"),
    [
        (torch.ones(3, dtype=torch.float64), tfc.ShapeError),
        (torch.ones(2, dtype=torch.bfloat16), tfc.DTypeError),
        (torch.ones(2, device="meta"), tfc.DeviceError),
        (list(torch.ones(2, dtype=torch.float64)), tfc.DTypeError),
    ],
)
def test_bad_arguments(x, error):
    with pytest.raises(error):
        roots(x, np.ones(2))


def test_a_tensor_in_a_closure_does_not_lose_its_gradient_silently():
    weight = torch.ones(2, requires_grad=True)
    with pytest.raises(tfc.DTypeError, match="require gradient"):
        to_torch(lambda x: x * weight)(torch.ones(2))


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(tfc.MissingPackageError, match=r'pip install "\.\[torch\]"'):
        to_torch(tfc.sin)
