"""Lazy graphs, programs, and the context that differentiates them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfc
from tfc.ir.module import Module
from tfc.ir.verifier import verify

V = np.array([2.0, -3.0, 5.0])


@pytest.mark.slow
def test_the_derivatives_of_a_square():
    x, ad = tfc.traced(3.0), tfc.AdContext()
    y = x * x
    assert isinstance(y, tfc.TracedTensor) and y.shape == () and float(y.eval()) == 9
    assert [float(d.eval()) for d in (y.grad(x), y.jvp(x, 2.0), y.vjp(x, 0.5), y.grad(x).grad(x))] == [6, 12, 3, 2]
    one = tfc.traced(1.0)
    derivatives = [ad.grad(y, x), ad.jvp(y, x, one), ad.vjp(y, x, one), (2 * x).grad_optional(x)]
    derivatives += [ad.grad_optional(y, x), ad.jvp_optional(y, x, one), ad.vjp_optional(y, x, one)]
    assert [(d.ndim, float(d.eval())) for d in derivatives] == [(0, value) for value in (6, 6, 6, 2, 6, 6, 6)]


def test_an_inactive_leaf():
    x, y, count = tfc.traced(3.0), tfc.traced(4.0), tfc.traced(2)
    for loss, leaf in ((y * y, x), (y * tfc.stop_gradient(x), x), (y * (x > 0), x), (y * count, count), (x > y, x)):
        assert [loss.grad_optional(leaf), loss.jvp_optional(leaf, 1), loss.vjp_optional(leaf, 1.0)] == [None] * 3
        for strict in (lambda: loss.grad(leaf), lambda: loss.jvp(leaf, 1), lambda: loss.vjp(leaf, 1.0)):  # noqa: B023
            with pytest.raises(tfc.InactiveError, match="_optional"):
                strict()


def test_a_leaf_is_its_own_function():
    x = tfc.traced(V)
    assert x.eval().tolist() == V.tolist() and x.vjp(x, 2 * V).eval().tolist() == (2 * V).tolist()


def test_complex_cotangents_are_hermitian():
    z = tfc.traced(1 + 2j)
    assert complex((z * z).grad(z).eval()) == 2 - 4j
    assert complex((z * z).vjp(z, 1j).eval()) == 4 + 2j


def test_many_leaves():
    ad, (x, y, unused) = tfc.AdContext(), map(tfc.traced, (2.0, 3.0, 5.0))
    out = x * y
    assert float(ad.jvp_many(out, [(x, tfc.traced(1.0)), (unused, 7.0), (y, tfc.traced(4.0))]).eval()) == 11
    assert ad.cache_stats().misses == 1
    assert ad.jvp_many(out, []) is None and ad.jvp_many(out, [(unused, 1.0)]) is None
    with pytest.raises(tfc.ArgumentError, match="twice"):
        ad.jvp_many(out, [(x, 1.0), (x, 1.0)])
    products = ad.vjp_many(out, [x, unused, y, x], tfc.traced(1.0))
    assert [None if p is None else float(p.eval()) for p in products] == [3, None, 2, 3]
    assert ad.vjp_many(out, [], 1.0) == []
    with pytest.raises(tfc.ShapeError, match="cotangent"):
        ad.vjp_many(out, [], V)


def test_a_seed_can_be_differentiated():
    x, t = tfc.traced(3.0), tfc.traced(2.0)
    assert float((x * x).jvp(x, t * t).grad(t).eval()) == 24


@pytest.mark.slow
def test_placeholders_compile_once_for_all_sizes(monkeypatch):
    p, rows = tfc.placeholder("f64[n]"), tfc.placeholder("i64[k]")
    picked = p[rows]
    loss = (picked[picked > 0] ** 2).sum() / p.shape[0] + tfc.ones(p.shape) @ p
    gradient = loss.grad(p)
    assert gradient.eval({p: V, rows: [2, 1, 2]}).tolist() == pytest.approx([1, 1, 1 + 20 / 3])
    monkeypatch.setenv("TFC_COMPILE_TIMEOUT", "1e-9")
    assert loss.grad(p).eval({rows: [0], p: [4.0, 1.0]}).tolist() == [5, 1]
    with pytest.raises(tfc.IndexingError, match=r"(?s)index 3 is out of range.*p\[rows\]"):
        gradient.eval({p: V, rows: [3]})


def test_a_check_belongs_only_to_the_graph_that_made_it():
    x, i = tfc.traced(V), tfc.traced(7)
    wrong = x[i]
    assert float((x.sum() + i).eval()) == 11
    with pytest.raises(tfc.IndexingError):
        wrong.eval()


@pytest.mark.slow
def test_sizes_that_depend_on_data_in_both_modes():
    x = tfc.traced(V)
    y = x[x > 0] ** 2
    assert (y + y.jvp(x, np.ones(3))).eval().tolist() == [8, 35]
    assert y.vjp(x, y).eval().tolist() == [16, 0, 250]
    with pytest.raises(tfc.ShapeError):
        y.vjp(x, V).eval()


@pytest.mark.slow
def test_transforms_and_loops_take_lazy_tensors():
    x = tfc.traced(1.5)
    first, second = (tfc.while_loop(lambda v, end=end: v < end, lambda v: v * x, x) for end in (5, 2))
    y = first + second + tfc.jit(tfc.grad(lambda v: v**3))(x)
    assert float(y.grad(x).eval()) == 4 * 1.5**3 + 2 * 1.5 + 6 * 1.5


@pytest.mark.slow
def test_checkpoint_keeps_the_value_and_the_derivative():
    calls = []
    counted = tfc.ExtensionOp("test.counted.v1", infer=lambda x: x, impl=lambda x: calls.append(1) or x, host=True)
    x = tfc.traced(3.0)
    y = x * x + tfc.stop_gradient(counted(x)) * 0
    y.checkpoint()
    z = y * y * x
    assert (float(y.eval()), float(z.eval()), len(calls)) == (9, 243, 1)
    by_x, by_y = tfc.default_context().vjp_many(z, [x, y], 1.0)
    assert (float(by_x.eval()), float(by_y.eval()), float(z.jvp(x, 1.0).eval())) == (405, 54, 405)


@pytest.mark.slow
def test_a_long_chain_of_checkpoints_compiles_one_step(monkeypatch):
    y = x = tfc.traced(1.001)
    for step in range(1200):
        y = (y * x).checkpoint()
        if step == 1:
            monkeypatch.setenv("TFC_COMPILE_TIMEOUT", "1e-9")
    monkeypatch.undo()
    assert float(y.grad(x).eval()) == pytest.approx(1201 * 1.001**1200, rel=1e-11)


@pytest.mark.slow
def test_a_deep_graph_meets_no_recursion_limit():
    y = x = tfc.traced(1.0)
    for _ in range(100_000):
        y = -y
    assert tfc.freeze([x], [y]).text().count("tfc.neg") == 100_000


@pytest.mark.slow
def test_programs_and_their_derivatives():
    ad, p, q, scale = tfc.AdContext(), tfc.placeholder("f64[n]"), tfc.placeholder("f64[]"), tfc.traced(2.0)
    program = tfc.freeze([p, q], [tfc.sum(p * p) * scale, q * q, p > 0])
    assert [x.tolist() for x in program(V, 3.0)] == [76, 9, [True, False, True]]
    assert str(program) == program.text() and "stablehlo.multiply" in program.text("stablehlo")
    verify(Module.parse(program.text()))
    forward = ad.jvp_program(program, [True, False])
    assert [None if x is None else float(x) for x in forward(V, 3.0, np.ones(3))] == [16, None, None]
    backward = ad.vjp_program(program, [True, True], [False, True, False])
    assert [None if x is None else float(x) for x in backward(V[:2], 3.0, 0.5)] == [None, 3]
    second = ad.jvp_program(ad.vjp_program(program, [True, False], [True, True, False]), [True, False, False, False])
    assert second(V, 3.0, 1.0, 9.0, V)[0].tolist() == (4 * V).tolist()
    assert ad.jvp_program(program, [False, False])(V, 3.0) == [None] * 3
    assert tfc.grad(lambda x: program(x, 1.0)[0])(V).tolist() == (4 * V).tolist()


def test_a_hit_binds_the_new_data():
    ad, results = tfc.AdContext(), []
    assert ad.cache_stats() == (0, 0, 0, 0) and ad.rules.lookup("linearize", "example.missing.v1") is None
    for value, factor in ((3.0, 2.0), (5.0, 7.0)):
        x, held = tfc.traced(value), tfc.traced(factor)
        y = x * x * held + factor * x
        results += [float(ad.grad(y, x).eval()), float(ad.jvp_program(tfc.freeze([x], [y]), [True])(value, 1.0)[0])]
    assert results == [14, 14, 77, 77]
    assert ad.cache_stats()[::2] == (2, 2) and ad.cache_stats().misses == 2


def test_the_key_has_structure_activity_and_types():
    ad, x, y = tfc.AdContext(), tfc.traced(2.0), tfc.traced(3.0)
    narrow = tfc.traced(np.float32(2))
    for out, leaf in ((x * y, x), (x * y, y), (x / y, x), (x * x, x), (narrow * narrow, narrow)):
        ad.grad(out, leaf)
    assert ad.cache_stats().entries == 5 and ad.cache_stats().hits == 0


def test_the_cache_is_bounded():
    ad, x = tfc.AdContext(max_entries=2), tfc.traced(2.0)
    assert tfc.AdContext().cache_limits.max_entries > 0
    for f in (tfc.sin, tfc.cos, tfc.sin, tfc.exp, tfc.sin):
        ad.grad(f(x), x)
    entries, both, hits, misses = ad.cache_stats()
    assert (entries, hits, misses) == (2, 2, 3)
    ad.set_cache_limits(max_bytes=both - 1)
    assert ad.cache_stats().entries == 1 and ad.cache_limits == (2, both - 1)
    ad.set_cache_limits(max_entries=1, max_bytes=1)
    assert float(ad.grad(x * x, x).eval()) == 4 and ad.cache_stats()[:2] == (0, 0)
    ad.set_cache_limits(max_bytes=1 << 20)
    ad.grad(x * x, x)
    ad.clear_caches()
    assert ad.cache_stats() == (0, 0, 0, 0)


def test_limits_can_be_put_back():
    ad = tfc.AdContext(max_entries=7)
    before = ad.cache_limits
    ad.set_cache_limits(max_entries=1, max_bytes=1)
    ad.set_cache_limits(before)
    assert ad.cache_limits == before
    ad.set_cache_limits(before, max_bytes=5)
    assert ad.cache_limits == (7, 5)
    with pytest.raises(tfc.DTypeError, match="max_entries="):
        ad.set_cache_limits(3)


def test_leaves_and_checkpoints_have_data_attached():
    x = tfc.traced([1.0, 3.0])
    y = x * x
    assert y.attached_data() is None and tfc.placeholder("f64[n]").attached_data() is None
    assert y.checkpoint().attached_data().tolist() == [1, 9]
    x.attached_data()[0] = 5
    assert x.attached_data().tolist() == [1, 3]
    x[0] = 2
    assert x.attached_data() is None


def test_threads_share_a_context():
    ad = tfc.AdContext(max_entries=2)

    def work(i):
        x, v = tfc.traced(float(i)), ad.variable(float(i))
        [v * v, v * v * v, v * v + v][i % 3].backward()
        return float(ad.grad(x * x, x).eval()), float(v.grad)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(60)))
    assert results == [(2 * i, [2 * i, 3 * i * i, 2 * i + 1][i % 3]) for i in range(60)]
    assert sum(ad.cache_stats()[2:]) == 120 and ad.cache_stats().entries == 2


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (tfc.NonScalarGradError, r"f64\[3\]", lambda x, p: (x * x).grad(x)),
        (tfc.NonScalarGradError, r"f64\[3\]", lambda x, p: (x * x).grad_optional(p)),
        (tfc.NotALeafError, "computed from others", lambda x, p: x.sum().grad(x * x)),
        (tfc.NotALeafError, "ndarray", lambda x, p: x.sum().grad(V)),
        (tfc.NotALeafError, "input 0", lambda x, p: tfc.freeze([x * x], [x])),
        (tfc.ShapeError, "tangent", lambda x, p: x.jvp(x, V[:2])),
        (tfc.DTypeError, "cotangent", lambda x, p: x.vjp(x, V * 1j)),
        (tfc.ArgumentError, r"placeholder f64\[n\]", lambda x, p: (p * p).eval()),
        (tfc.ArgumentError, "the size n", lambda x, p: (x / p.shape[0]).eval()),
        (tfc.ArgumentError, "among the inputs", lambda x, p: tfc.freeze([x], [p])),
        (tfc.ShapeError, "signature", lambda x, p: (p * p).eval({p: 1.0})),
        (tfc.TracerError, "eval", lambda x, p: float(x.sum())),
        (tfc.DTypeError, "takes 1 arrays", lambda x, p: tfc.freeze([p], [p])(V, V)),
        (
            tfc.ActivityArityError,
            "2 entries",
            lambda x, p: tfc.AdContext().jvp_program(tfc.freeze([p], [p]), [True] * 2),
        ),
        (tfc.ActivityArityError, "outputs", lambda x, p: tfc.AdContext().vjp_program(tfc.freeze([p], [p]), [True], [])),
        (tfc.DTypeError, "True or False", lambda x, p: tfc.AdContext().jvp_program(tfc.freeze([p], [p]), [0])),
        (tfc.ArgumentError, "max_entries is 0", lambda x, p: tfc.AdContext(max_entries=0)),
        (tfc.ContextMismatchError, "lazy", lambda x, p: x * tfc.variable(V)),
        (tfc.SignatureError, "needs a dtype", lambda x, p: tfc.placeholder("[n]")),
    ],
)
def test_bad_call(error, match, call):
    with pytest.raises(error, match=match):
        call(tfc.traced(V), tfc.placeholder("f64[n]"))


def test_one_request_reaches_a_checkpoint_and_the_leaf_before_it():
    x = tfc.traced(3.0)
    middle = (x * x).checkpoint()
    y, ad = middle * x, tfc.AdContext()
    assert [float(d.eval()) for d in ad.vjp_many(y, [middle, x], 1.0)] == [3, 27]
    assert float(ad.jvp_many(y, [(middle, 1.0), (x, 2.0)]).eval()) == 57
