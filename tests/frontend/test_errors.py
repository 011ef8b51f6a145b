"""Bad input is a typed error, with the user's line and a way out."""

import pickle

import numpy as np
import pytest

import tfc

V = np.ones(3)
named = tfc.jit(lambda x, y: x + y, signature=("f64[n]", "f64[n]"))


def leaked(transform, pick=lambda x: x):
    kept = []
    transform(lambda x: kept.append(pick(x)) or tfc.sum(x))(V)
    return kept[0]


def traced_only(f):
    return tfc.jit(f, signature="f64[n]").lower


# Each call is one line, and that is the line that its error must give.
CASES = [
    (tfc.ShapeError, r"f64\[3\] and f64\[2\]", lambda: tfc.add(V, V[:2])),
    (tfc.ShapeError, r"f64\[3\] and f64\[2\]", lambda: tfc.jit(lambda x, y: x * y)(V, V[:2])),
    (tfc.ShapeError, r"x is f64\[3\].*y is f64\[2\]", lambda: named(V, V[:2])),
    (tfc.ShapeError, r"argument y is f64\[1, 3\]", lambda: named(V, V[None])),
    (tfc.DTypeError, "decimals must be an integer", lambda: tfc.round(V, 0.5)),
    (tfc.DTypeError, r"argument x is f32\[3\]", lambda: named(V.astype("f4"), V)),
    (tfc.DTypeError, r"argument x is i64\[3\]", lambda: named([1, 2, 3], V)),
    (tfc.DTypeError, "float64", lambda: tfc.jit(lambda x: x & x)(V)),
    (tfc.DTypeError, r"argument p\['name'\]", lambda: tfc.jit(lambda p: 1)({"w": V, "name": "a"})),
    (tfc.DTypeError, "returned something that is no array", lambda: tfc.jit(lambda x: "a")(V)),
    (tfc.DTypeError, "missing a required argument", lambda: named(V)),
    (tfc.DTypeError, "too many", lambda: tfc.jit(lambda x: x)(V, V)),
    (tfc.DTypeError, "takes a function", lambda: tfc.jit("f64[n]")),
    (tfc.DTypeError, "takes a function", lambda: tfc.grad(V)),
    (tfc.RangeError, "does not fit", lambda: tfc.jit(lambda x: x)(2**70)),
    (tfc.NonScalarGradError, r"f64\[3\]", lambda: tfc.grad(tfc.sin)(V)),
    (tfc.NonScalarGradError, r"f64\[1\]", lambda: tfc.grad(tfc.sin)(V[:1])),
    (tfc.NonScalarGradError, "has_aux", lambda: tfc.grad(lambda x: (x, x))(1.0)),
    (tfc.NonScalarGradError, "None", lambda: tfc.grad(lambda x: None)(1.0)),
    (tfc.InactiveError, "int64", lambda: tfc.grad(tfc.sin)(3)),
    (tfc.InactiveError, r"i64\[\]", lambda: tfc.grad(tfc.argmax)(V)),
    (tfc.ArgumentError, "argnums is 1", lambda: tfc.grad(tfc.sin, 1)(1.0)),
    (tfc.ArgumentError, "argnums is None", lambda: tfc.grad(tfc.sin, None)(1.0)),
    (tfc.ArgumentError, "tuple of arguments", lambda: tfc.check_grads(tfc.sin, V, 1)),
    (tfc.DTypeError, "must return a pair", lambda: tfc.grad(tfc.sin, has_aux=True)(1.0)),
    (tfc.DTypeError, "as tuples", lambda: tfc.jvp(tfc.sin, V, V)),
    (tfc.DTypeError, r"c128\[3\]", lambda: tfc.jvp(tfc.sin, (V,), (1j * V,))),
    (tfc.ShapeError, r"f64\[2\]", lambda: tfc.jvp(tfc.sin, (V,), (V[:2],))),
    (tfc.ShapeError, "nested", lambda: tfc.vjp(lambda x: (x, x), V)[1](V)),
    (tfc.DTypeError, "is None", lambda: tfc.vjp(tfc.sin, V)[1](None)),
    (tfc.TracerError, "condition of an if", lambda: tfc.jit(lambda x: sorted([x, -x], key=abs)[0])(1.0)),
    (tfc.TracerError, "has no value yet", lambda: tfc.jit(lambda x: x.__array__())(V)),
    (tfc.TracerError, "drop its derivative", lambda: tfc.grad(lambda x: x.__array__() * x)(1.0)),
    (tfc.TracerError, "escaped", lambda: leaked(traced_only) + 1),
    (tfc.TracerError, "escaped", lambda: leaked(tfc.grad) + 1),
    (tfc.TracerError, "escaped", lambda: named(leaked(tfc.grad), V)),
    (tfc.TracerError, "escaped", lambda: named(V, V + named(V, V)) + named(leaked(tfc.grad), V)),
    (tfc.TracerError, "escaped", lambda: tfc.grad(tfc.sum)(leaked(tfc.grad))),
    (tfc.TracerError, "escaped", lambda: tfc.jit(lambda x: x * leaked(tfc.grad))(V)),
    (tfc.TracerError, "escaped", lambda: tfc.zeros(leaked(traced_only, lambda x: x.shape[0]))),
    (tfc.SignatureError, "unknown dtype", lambda: tfc.jit(tfc.sum, signature="f63[n]")),
    (tfc.SignatureError, "cannot be read", lambda: tfc.jit(tfc.sum, signature="f64[n*m]")),
    (tfc.SignatureError, "2 entries", lambda: tfc.jit(lambda x: x, signature=("f64[]", "f64[]"))),
    (tfc.SignatureError, "1 entries", lambda: tfc.jit(lambda x, y: x, signature="f64[]")(1.0, 1.0)),
    (tfc.SignatureError, "not a signature entry", lambda: tfc.jit(tfc.sum, signature=(3,))),
    (tfc.SignatureError, "not nested", lambda: tfc.jit(lambda p: p, signature=({"w": "f64[n]"},))({"b": V})),
    (tfc.SignatureError, "argument p", lambda: tfc.jit(lambda p: 1, signature="f64[n]")(None)),
    (tfc.ArgumentError, "static_argnums", lambda: tfc.jit(lambda x: x, static_argnums=1)),
    (tfc.ArgumentError, "static_argnames", lambda: tfc.jit(lambda x: x, static_argnames="y")),
    (tfc.ArgumentError, "dynamic", lambda: tfc.jit(tfc.sum, dynamic="yes")),
    (tfc.DeviceError, "no target", lambda: tfc.jit(tfc.sum, target="abacus")),
]


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("error", "message", "call"), CASES, ids=[case[1] for case in CASES])
def test_an_error_gives_the_line_and_a_way_out(error, message, call):
    with pytest.raises(error, match=message) as caught:
        call()
    assert caught.value.where[:2] == (__file__, call.__code__.co_firstlineno)
    assert caught.value.hint
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_call_that_breaks_the_signature_compiles_nothing():
    f = tfc.jit(named.function, **named.options)
    with pytest.raises(tfc.ShapeError):
        f(V, V[:2])
    assert f.compile_count == 0


def test_an_error_while_tracing_leaves_no_trace_active():
    with pytest.raises(KeyError):
        tfc.jit(tfc.grad(lambda x: {}["missing"]))(1.0)
    assert named(V, V).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("error", "built_in"),
    [
        (tfc.ShapeError, ValueError),
        (tfc.AxisError, np.exceptions.AxisError),
        (tfc.IndexingError, IndexError),
        (tfc.DTypeError, TypeError),
        (tfc.TracerError, TypeError),
        (tfc.LinAlgError, np.linalg.LinAlgError),
    ],
)
def test_errors_derive_from_what_numpy_raises(error, built_in):
    assert issubclass(error, tfc.Error) and issubclass(error, built_in)
    assert str(error("found", "way out")).startswith("found\n")
