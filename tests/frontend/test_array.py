"""`tfc.Array` as users meet it."""

import copy
import pickle

import numpy as np
import pytest
import scipy.special

import tfc

BASE = np.arange(12.0).reshape(3, 4)


def misaligned():
    array = np.zeros(BASE.nbytes + 1, np.uint8)[1:].view(BASE.dtype).reshape(BASE.shape)
    array[...] = BASE
    return array


LAYOUTS = {
    "columns": np.asfortranarray(BASE),
    "strided": np.repeat(BASE, 2, axis=1)[:, ::2],
    "reversed": BASE[::-1, ::-1],
    "broadcast": np.broadcast_to(BASE[0], BASE.shape),
    "swapped bytes": BASE.astype(BASE.dtype.newbyteorder()),
    "misaligned": misaligned(),
    "read-only": np.frombuffer(BASE.tobytes()).reshape(BASE.shape),
    "field": np.rec.fromarrays([BASE.astype("u1"), BASE])["f1"],
    "subclass": BASE.view(np.recarray),
}
twice = tfc.jit(lambda x: 2 * x)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("x", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("double", [lambda x: tfc.multiply(x, 2), twice, tfc.grad(lambda x: (x * x).sum())])
def test_numpy_inputs_of_any_layout(double, x):
    np.testing.assert_array_equal(np.asarray(double(x)), 2 * np.array(x.tolist()), strict=True)


@pytest.mark.parametrize("function", [tfc.asarray, tfc.transpose, tfc.real, tfc.stop_gradient, tfc.jit(lambda x: x)])
def test_changing_an_argument_changes_no_result(function):
    x = np.ones(64)
    result = function(x)
    x[:] = 5
    assert result.tolist() == [1] * 64


def test_an_array_changes_in_place():
    x = alias = tfc.asarray([1.0, 2.0])
    x[0] = 5
    np.asarray(x)[1] += 1
    np.from_dlpack(x)[1] += 1
    np.array(x)[0] = 0
    x += 1
    assert x.tolist() == alias.tolist() == [6, 5]


def test_reading_values():
    x = tfc.asarray([[1.5, -2.0]])
    assert (x.shape, x.ndim, x.size, x.nbytes, len(x)) == ((1, 2), 2, 2, 16, 1)
    assert (float(x[0, 0]), int(x[0, 1]), complex(x[0, 0]), bool(x[0, 0]), f"{x[0, 0]:.2f}") == (
        1.5,
        -2,
        1.5,
        1,
        "1.50",
    )
    assert repr(x) == "Array([[ 1.5, -2. ]], dtype=float64)"
    assert 1.5 in x
    assert "abc"[tfc.asarray(1)] == "b"
    assert pickle.loads(pickle.dumps(x)).tolist() == copy.deepcopy(x).tolist() == [[1.5, -2.0]]
    with pytest.raises(tfc.ShapeError, match="not one number"):
        bool(x)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("text", tfc.DTypeError),
        (None, tfc.DTypeError),
        (np.array(["2020"], "M8[Y]"), tfc.DTypeError),
        (np.ma.masked_array([1.0], [True]), tfc.DTypeError),
        ([[1], [2, 3]], tfc.ShapeError),
        (2**64, tfc.RangeError),
    ],
    ids=repr,
)
def test_what_is_not_an_array_is_refused(value, error):
    with pytest.raises(error):
        tfc.asarray(value)


def plain_numpy(x):
    y = np.where(x > 3, np.sin(x), BASE * x) @ np.ones(4)
    return np.linalg.norm(y) + np.add.reduce(np.einsum("ij,ij->j", x, x)) + np.mean(scipy.special.erf(x))


def test_numpy_functions_dispatch():
    x = BASE + 0.5
    for result in (plain_numpy(tfc.asarray(x)), tfc.jit(plain_numpy)(x)):
        assert isinstance(result, tfc.Array)
        assert float(result) == pytest.approx(plain_numpy(x), rel=1e-14)
    tfc.check_grads(plain_numpy, (x,))


@pytest.mark.parametrize(
    ("function", "match"),
    [
        (np.sort_complex, r"numpy\.sort_complex"),
        (np.spacing, r"numpy\.spacing"),
        (np.subtract.reduce, r"numpy\.subtract\.reduce"),
        (scipy.special.dawsn, "dawsn"),
        (lambda x: np.sin(x, signature="d->d"), "signature"),
    ],
)
def test_what_tfc_lacks_names_itself(function, match):
    with pytest.raises(tfc.UnsupportedError, match=match):
        tfc.jit(lambda x: function(x))(np.ones(2))


@pytest.mark.parametrize("escape", [lambda x: x.__float__(), lambda x: x.__array__(), pickle.dumps])
def test_a_derivative_is_never_dropped(escape):
    with pytest.raises(tfc.TracerError, match="drop its derivative"):
        tfc.grad(escape)(1.0)
