"""Extension ops, rule sets, `custom_jvp` and `custom_vjp`."""

import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.special
from support.targets import TARGETS

import tfc

V = np.array([0.5, 1.5, 4.0])
each_mode = pytest.mark.parametrize("wrap", [lambda f: f, partial(tfc.jit, dynamic=True)], ids=["eager", "jit"])


def same(x, **_):
    return x


def close(x, y):
    return np.allclose(np.asarray(x), y, rtol=1e-12, atol=0)


polygamma = tfc.ExtensionOp("test.polygamma.v1", infer=same, impl=lambda x, order: scipy.special.polygamma(order, x))
running_sum = tfc.ExtensionOp("test.running_sum.v2", infer=same, impl=lambda x: np.cumsum(x) * 1j, host=True)
RULES = tfc.RuleSet()
RULES.linearize(polygamma, lambda xs, out, dxs, order: polygamma(*xs, order=order + 1) * dxs[0])
RULES.linearize(running_sum, lambda xs, out, dxs: running_sum(*dxs))
RULES.transpose("test.running_sum.v2", lambda xs, ct: (-running_sum(ct[::-1])[::-1],))


@pytest.fixture
def context():
    with tfc.AdContext(RULES).activate() as active:
        yield active


@pytest.mark.parametrize("target", TARGETS)
def test_a_numpy_body_runs_in_a_compiled_loop(target, context):
    def f(x):
        return tfc.fori_loop(0, 3, lambda _, v: v + polygamma(v, order=1), x).sum()

    compiled = tfc.jit(tfc.value_and_grad(f), signature=("f64[n]",), target=target)
    for x in (V, V[:0], V[:1]):
        value, slope = x, 1
        for _ in range(3):
            value, slope = value + scipy.special.polygamma(1, value), slope * (1 + scipy.special.polygamma(2, value))
        assert all(map(close, compiled(x), (value.sum(), slope)))
    assert compiled.compile_count == 1


@each_mode
def test_rules_emit_extension_ops_to_any_order(wrap, context):
    third = wrap(tfc.vmap(tfc.grad(tfc.jacfwd(tfc.grad(partial(polygamma, order=0))))))
    assert close(third(V), scipy.special.polygamma(3, V))


def test_a_linear_op_is_transposed_by_its_rule(context):
    z = V * (1 + 2j)
    tfc.check_grads(lambda z: running_sum(z * z), (z,), order=2)
    assert close(tfc.jacrev(running_sum, holomorphic=True)(z), 1j * np.tri(3))
    assert close(
        tfc.grad(lambda z: tfc.vmap(running_sum, axis_size=3)(z[:, None] * V).sum().real)(z), -1j * V @ [3, 2, 1]
    )


def test_a_body_of_tfc_code_is_compiled():
    doubled = tfc.ExtensionOp(
        "test.doubled.v1", infer=lambda x: ((2 * x.shape[0],), x.dtype), impl=lambda x: np.concatenate([x, x * x])
    )
    f = tfc.jit(doubled, signature=("f64[n]",))
    assert f(V).tolist() == [*V, *V**2] and "custom_call" not in f.lower().text()
    with pytest.raises(tfc.MissingRuleError, match=r"test\.doubled\.v1"):
        tfc.grad(lambda x: doubled(x).sum())(V)
    assert close(tfc.grad(lambda x: doubled(tfc.stop_gradient(x))[:3] @ x)(V), V)


@pytest.mark.slow
def test_each_context_has_its_own_rules():
    op = tfc.ExtensionOp("test.plain.v1", infer=same, impl=same)
    first, second = tfc.RuleSet(), tfc.RuleSet()
    first.linearize(op, lambda xs, out, dxs: 2 * dxs[0])
    second.merge(first).vjp(op, lambda xs, out, ct: (3 * ct,))
    x, gradient = tfc.traced(1.0), tfc.jit(tfc.grad(op))
    y = tfc.cond(x > 0, op, op, x)
    for ad, reverse in ((tfc.AdContext(first), 2), (tfc.AdContext(rules=second), 3)):
        v = ad.variable(1.0)
        (op(v) + tfc.jit(op)(v)).backward()
        with ad.activate():
            compiled = gradient(1.0)
        found = [ad.jvp(y, x, 1.0).eval(), ad.grad(y, x).eval(), v.grad / 2, compiled]
        assert list(map(float, found)) == [2, reverse, reverse, reverse]
    with pytest.raises(tfc.MissingRuleError):
        y.grad(x)
    late = tfc.AdContext(first)
    late.grad(y, x)
    late.rules.vjp(op, lambda xs, out, ct: (5 * ct,))
    assert float(late.grad(y, x).eval()) == 5 and len(first) == 1


def test_a_missing_transpose_rule_stops_only_reverse_mode():
    rules = tfc.RuleSet()
    rules.linearize(running_sum, RULES.lookup("linearize", running_sum))
    with tfc.AdContext(rules).activate():
        assert close(tfc.jvp(running_sum, (V + 0j,), (V + 0j,))[1], 1j * V.cumsum())
        with pytest.raises(tfc.MissingRuleError, match="no transpose rule"):
            tfc.grad(lambda z: running_sum(z).sum())(V + 0j)


class Refusal(Exception):
    pass


def _refuse_negatives(x):
    if (x < 0).any():
        raise Refusal(x.tolist())
    return x


@each_mode
def test_the_exception_of_a_body_reaches_the_caller(wrap):
    op = tfc.ExtensionOp("test.refuse.v1", infer=same, impl=_refuse_negatives)
    f = wrap(lambda x, n: tfc.fori_loop(0, n, lambda _, v: op(v - 0.5), x))
    with pytest.raises(Refusal, match=r"-0\.5, 0\.5, 3\.0"):
        f(V, 5)
    assert f(V, 1).tolist() == [0, 1, 3.5]


@each_mode
@pytest.mark.parametrize("host", [True, False])
@pytest.mark.parametrize(
    ("error", "impl"),
    [(tfc.ShapeError, lambda x: x[1:]), (tfc.ShapeError, lambda x: (x, x)), (tfc.DTypeError, lambda x: x > 0)],
)
def test_a_body_that_breaks_its_shape_rule(error, impl, host, wrap):
    with pytest.raises(error, match=r"the body of test\.wrong\.v1 gave"):
        wrap(tfc.ExtensionOp("test.wrong.v1", infer=same, impl=impl, host=host))(V)


def test_a_body_cannot_change_its_arguments():
    op = tfc.ExtensionOp("test.in_place.v1", infer=same, impl=lambda x: np.negative(x, out=x))
    with pytest.raises(ValueError, match="read-only"):
        tfc.jit(op)(V)


@pytest.mark.parametrize(
    "name", ["", "plain", "a.b", "a.v1", "a.b.1", "a.b.v", "a..v1", "a b.c.v1", "a.é.v1", "a.b.v1\n", 3]
)
def test_a_malformed_family_id(name):
    for use in (partial(tfc.ExtensionOp, infer=same, impl=same), tfc.RuleSet().linearize):
        with pytest.raises(tfc.MalformedFamilyIdError):
            use(name)


def test_a_duplicate_rule_changes_nothing():
    rules = tfc.RuleSet()
    rules.transpose(running_sum, same)
    for add in (
        lambda: rules.transpose(running_sum, same),
        lambda: rules.merge(RULES),
        lambda: tfc.AdContext([rules] * 2),
    ):
        with pytest.raises(tfc.DuplicateRuleError, match="transpose rule already"):
            add()
    assert len(rules) == 1


@each_mode
@pytest.mark.parametrize(
    ("error", "role", "rule"),
    [
        (tfc.NonLinearError, "linearize", lambda xs, out, dxs: dxs[0] * dxs[0]),
        (tfc.NonLinearError, "linearize", lambda xs, out, dxs: dxs[0] + 1),
        (tfc.NonLinearError, "linearize", lambda xs, out, dxs: out),
        (tfc.ShapeError, "linearize", lambda xs, out, dxs: dxs[0].sum()),
        (tfc.DTypeError, "linearize", lambda xs, out, dxs: dxs[0] * 1j),
        (tfc.ShapeError, "vjp", lambda xs, out, ct: (ct[1:],)),
        (tfc.ShapeError, "vjp", lambda xs, out, ct: ct),
    ],
)
def test_a_bad_rule(error, role, rule, wrap):
    op, ad = tfc.ExtensionOp("test.plain.v1", infer=same, impl=same), tfc.AdContext()
    getattr(ad.rules, role)(op, rule)
    for derivative in (tfc.grad(lambda x: op(x).sum()), lambda x: tfc.jvp(op, (x,), (x,))):
        with ad.activate(), pytest.raises(error, match=r"test\.plain\.v1"):
            wrap(derivative)(V)


def test_an_artefact_names_its_bodies(tmp_path):
    model = "import tfc\nop = tfc.ExtensionOp('a.b.v1', infer=lambda x, by: x, impl=print, host=True)\n"
    (tmp_path / "model.py").write_text(model + "f = tfc.jit(lambda x: op(x, by=(2, 'é\"')) + 1, signature='f64[n]')\n")
    run = partial(subprocess.run, cwd=tmp_path, check=True, capture_output=True, text=True)
    run([sys.executable, "-m", "tfc", "compile", "model.py"])
    assert "host functions: a.b.v1" in run([sys.executable, "-m", "tfc", "inspect", "model.vmfb"]).stdout
    with pytest.raises(tfc.ArtifactError, match=r"(?s)a\.b\.v1.*extensions="):
        tfc.load(tmp_path / "model.vmfb").f(V)
    op = tfc.ExtensionOp("a.b.v1", infer=same, impl=lambda x, by: x * by[0] * (by[1] == 'é"'))
    assert tfc.load(tmp_path / "model.vmfb", extensions=[op]).f(V).tolist() == [2, 4, 9]


@pytest.mark.slow
def test_the_tropical_product(capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "tropical.py"))
    example["main"]()
    assert capsys.readouterr().out == "weight 7, along the edges [[0, 2], [1, 3], [2, 1]]\n"
    a, b = np.random.default_rng(0).normal(size=(2, 4, 4))
    with tfc.AdContext(example["rules"]).activate():
        tfc.check_grads(example["max_plus"], (a[:3], b[:, :2]), order=2)
        text = tfc.jit(lambda a: tfc.vjp(example["max_plus"], a, a)[1](a)).lower(a).text("ad")
    assert "tfc.scatter" in text


@tfc.custom_jvp
def softplus(x):
    return tfc.log1p(tfc.exp(x))


@softplus.defjvp
def _(primals, tangents):
    return softplus(*primals), tangents[0] / (1 + tfc.exp(-primals[0]))


@partial(tfc.custom_vjp, nondiff_argnums=(0,))
def scaled_product(scale, pair, shift=0.0):
    return {"y": scale * pair[0] * tfc.sin(pair[1]) + shift, "positive": pair[0] > 0}


scaled_product.defvjp(
    lambda scale, pair, shift: (scaled_product(scale, pair, shift), (pair, "kept")),
    lambda scale, saved, ct: (
        (scale * ct["y"] * tfc.sin(saved[0][1]), scale * ct["y"] * saved[0][0] * tfc.cos(saved[0][1])),
        None,
    ),
)


@each_mode
def test_custom_jvp_is_stable_where_the_formula_is_not(wrap):
    x = np.array([0.0, 1000.0])
    assert wrap(tfc.grad(lambda v: softplus(v).sum()))(x).tolist() == [0.5, 1]
    assert wrap(tfc.vmap(tfc.grad(tfc.grad(softplus))))(x).tolist() == [0.25, 0]
    assert wrap(tfc.grad(lambda v: tfc.vmap(softplus)(v).sum()))(x).tolist() == [0.5, 1]


@pytest.mark.slow
def test_custom_rules_in_both_modes_to_second_order():
    def f(x, y):
        step = lambda _, v: softplus(scaled_product(y.size, (v, y), shift=1.0)["y"])  # noqa: E731
        return tfc.fori_loop(0, 2, step, x) + tfc.vmap(lambda u: scaled_product(2.0, (u, y[0]))["y"])(x)

    tfc.check_grads(f, (V, V / 3), order=2)


@each_mode
def test_a_backward_rule_need_not_be_linear(wrap):
    clipped = tfc.custom_vjp(lambda limit, x: x, nondiff_argnums=(0,))
    clipped.defvjp(lambda limit, x: (x, None), lambda limit, _, ct: (tfc.clip(ct, -limit, limit),))
    assert wrap(tfc.grad(lambda x, limit: clipped(limit, x) @ V))(V, 1.0).tolist() == [0.5, 1, 1]
    with pytest.raises(tfc.NonLinearError, match="forward mode"):
        wrap(lambda x: tfc.jvp(partial(clipped, 1.0), (x,), (x,)))(V)


@each_mode
def test_an_inactive_argument_adds_nothing(wrap):
    power = tfc.custom_jvp(lambda x, p: x**p)
    power.defjvps(lambda dx, y, x, p: dx * p * x ** (p - 1), lambda dp, y, x, p: dp * y * tfc.log(x))
    assert float(wrap(tfc.grad(power))(-3.0, 2.0)) == -6


@each_mode
def test_custom_rules_with_sizes_that_depend_on_data(wrap):
    positive = tfc.custom_vjp(lambda x: x[x > 1])
    positive.defvjp(lambda x: (x[x > 1], x), lambda x, ct: (tfc.zeros_like(x).at[x > 1].set(2 * ct),))
    assert wrap(tfc.grad(lambda x: (positive(x) ** 2).sum()))(V).tolist() == [0, 6, 16]


def test_outside_jit_the_function_and_its_rule_may_use_values():
    gamma = tfc.custom_jvp(lambda x: scipy.special.gamma(np.asarray(x)))
    gamma.defjvp(lambda xs, dxs: (gamma(*xs), dxs[0] * (7 if xs[0] > 2 else 5)))
    assert [list(map(float, tfc.value_and_grad(gamma)(x))) for x in (4.0, 1.0)] == [[6, 7], [1, 5]]


@each_mode
def test_a_closure_is_never_silently_dropped(wrap):
    def f(x, scale):
        scaled = tfc.custom_jvp(lambda v: v * scale)
        scaled.defjvp(lambda vs, dvs: (vs[0] * scale, dvs[0] * scale))
        return scaled(x)

    assert float(wrap(tfc.grad(f))(2.0, 3.0)) == 3
    with pytest.raises(tfc.AdError, match="closes over"):
        wrap(tfc.grad(f, 1))(2.0, 3.0)
    with pytest.raises(tfc.MissingRuleError, match="defvjp"):
        wrap(tfc.grad(tfc.custom_vjp(tfc.sin)))(1.0)


def test_a_jitted_function_in_a_loop_takes_the_rules_of_the_tape():
    doubled = tfc.ExtensionOp("test.doubled.v1", infer=same, impl=lambda x: 2 * x)
    jitted = tfc.jit(doubled)
    for slope in (3.0, 5.0):
        rules = tfc.RuleSet()
        rules.linearize(doubled, lambda xs, out, dxs, slope=slope: slope * dxs[0])
        v = tfc.AdContext(rules).variable(1.0)
        tfc.fori_loop(0, 2, lambda _, x: jitted(x), v).backward()
        assert float(v.grad) == slope**2


def scaled_gradient(scale):
    """The identity, whose derivative is whatever the list `scale` holds."""
    f = tfc.custom_jvp(lambda x: x)
    f.defjvp(lambda xs, dxs: (xs[0], scale[0] * dxs[0]))
    return f


@pytest.mark.parametrize("place", ["alone", "in a loop", "beside compiled code"])
def test_a_rule_outside_jit_sees_the_state_of_its_call(place):
    scale, jitted = [0.0], tfc.jit(lambda x: x + 1)
    f = scaled_gradient(scale)
    body = (lambda _, x: jitted(f(x))) if place == "beside compiled code" else lambda _, x: f(x)
    for now in (2.0, 3.0):
        v, scale[0] = tfc.variable(1.0), now
        y = f(v) if place == "alone" else tfc.fori_loop(0, 1, body, v)
        scale[0] = 100.0
        y.backward()
        assert float(v.grad) == now


def test_a_nondiff_array_is_read_at_the_call():
    f = tfc.custom_vjp(lambda w, x: w * x, nondiff_argnums=(0,))
    f.defvjp(lambda w, x: (w * x, None), lambda w, _, ct: (w * ct,))
    for wrap in (lambda g: g, lambda g: lambda x: tfc.fori_loop(0, 1, lambda _, x: g(x), x)):
        weights = V.copy()
        _, pull_back = tfc.vjp(wrap(partial(f, weights)), V)
        weights[:] = 0
        assert close(pull_back(np.ones(3))[0], V)


def test_a_rule_may_pass_a_zero_tangent_into_a_loop_or_a_branch():
    f = tfc.custom_jvp(lambda x, y: x + 6 * y)

    @f.defjvp
    def _(primals, tangents):
        dx, dy = tangents
        looped = tfc.fori_loop(0, 3, lambda _, total: total + dy, dx)
        return f(*primals), tfc.cond(primals[0] > 0, lambda: looped + 3 * dy, lambda: dy + looped + 2 * dy)

    assert [float(tfc.grad(f, argnums=i)(1.0, 2.0)) for i in (0, 1)] == [1, 6]


def test_a_backward_rule_outside_jit_may_be_numpy_code():
    f = tfc.custom_vjp(lambda x: scipy.special.gammaln(np.asarray(x)))
    f.defvjp(lambda x: (f(x), x), lambda x, ct: (scipy.special.digamma(np.asarray(x)) * np.asarray(ct),))
    assert close(tfc.grad(lambda x: f(x).sum())(V), scipy.special.digamma(V))
    with pytest.raises(tfc.MissingRuleError, match="NumPy code"):
        tfc.grad(lambda x: tfc.grad(f)(x))(2.0)
