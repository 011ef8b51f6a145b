"""Which loops are compiled, and that those which cannot be are unrolled or refused."""

import contextlib
import fractions
import itertools
import math

import numpy as np
import pytest
from support.targets import TARGETS

import tfc

X = np.array([0.3, -0.2, 0.9])


def decay(x, steps):
    u = np.zeros(3)
    for i in range(steps):
        u[1:] += 1e-3 * (x[1:] - u[:-1]) + math.sin(i) * 1e-4
    return u


def until(x, steps):
    t = 0
    while t < steps:
        x, t = 0.999 * x + 0.001, t + 1
    return x


@pytest.mark.parametrize("function", [decay, until])
def test_the_program_does_not_grow_with_the_steps(function):
    few, many = (tfc.jit(function, static_argnums=1).lower(X, steps).text("tfc") for steps in (100, 100_000))
    assert len(few.splitlines()) == len(many.splitlines()) < 100
    np.testing.assert_allclose(tfc.jit(function, static_argnums=1)(X, 5000), function(X, 5000), 1e-12)


@pytest.mark.parametrize("function", [decay, until])
def test_a_number_of_steps_is_a_run_time_value(function):
    jitted = tfc.jit(function)
    for steps in (50, 0, 1, 2000):
        np.testing.assert_allclose(jitted(X, steps), function(X, steps), 1e-12)
    assert jitted.compile_count == 1
    np.testing.assert_array_equal(jitted(X, -3), function(X, -3))


def test_a_short_loop_around_a_call_of_a_long_one_is_compiled():
    def outer(x):
        for _ in range(20):
            x = decay(x, 100) + x
        return x

    assert tfc.jit(outer).lower(X).text("tfc").count('"tfc.scan"') == 2
    np.testing.assert_allclose(tfc.jit(outer)(X), outer(X), 1e-12)


def test_a_first_step_that_python_could_decide_is_not_compiled_twice():
    def settle(x):
        change = 1.0
        while change > 1e-9:
            change, x = abs(np.cos(x) - x).max(), np.cos(x)
        return x

    assert tfc.jit(settle).lower(X).text("tfc").count('"tfc.reduce_max"') == 1


def test_an_integer_that_is_a_size_becomes_symbolic_when_it_changes():
    jitted = tfc.jit(lambda x, n: np.linspace(0, 1, n) * x + np.zeros((2, n))[1])
    for n in (4, 4, 7, 0, 30, 4):
        np.testing.assert_allclose(jitted(2.0, n), 2 * np.linspace(0, 1, n))
    assert jitted.compile_count == 2
    with pytest.raises(ValueError, match="negative"):
        jitted(2.0, -1)


def test_an_integer_or_a_flag_that_python_needs_is_given_to_it(capsys):
    def pick(x, order, verbose):
        weights = {1: [1.0], 2: [0.5, 0.5]}[order]
        return x[: len(weights)] @ np.array(weights) if verbose else x

    jitted = tfc.jit(pick)
    for order, verbose in itertools.product((1, 2, 1), (True, False)):
        np.testing.assert_array_equal(jitted(X, order, verbose), pick(X, order, verbose))


def with_history(x):
    history = []
    for _ in range(60):
        x = 0.9 * x + 0.1
        history.append(x.sum())
    return np.array(history)


def with_factorials(x):
    total, factorial = 0, 1
    for k in range(1, 60):
        factorial *= k
        total = total + x**k / float(factorial)
    return total


def with_fibonacci(x):
    a, b = 1, 1
    for _ in range(120):
        a, b, x = b, a + b, x * 1.01
    return x * (a / b)


def with_keys(x):
    gains = {f"g{i}": 1 + i / 100 for i in range(0, 50, 7)}
    for i in range(50):
        x = x * gains.get(f"g{i}", 1) + len(repr(i)) + len("%s" % i)  # noqa: UP031
    return x


def with_a_handler(x):
    for i in range(50):
        try:
            x = x + 1 / (i - 7)
        except ZeroDivisionError:
            x = -x
    return x


def with_a_handler_around(x):
    try:
        for i in range(50):
            x = x + x[i]
    except IndexError:
        pass
    return x


def with_suppress(x):
    for i in range(50):
        with contextlib.suppress(IndexError):
            x = x + 0.1 * x[i]
    return x


def with_a_value_for_later(x):
    half = 0
    for i in range(40):
        x, half = x * 1.01, half + i % 2
    return x * float(fractions.Fraction(half, 3))


def with_growth(x):
    for _ in range(40):
        x = np.append(x, x[-1] / 2)
    return x.reshape(43, 1)


def with_lists_of_arrays(x):
    sites = [x[: 1 + i % 3] * 1 for i in range(40)]
    for i in range(39):
        sites[i + 1] += sites[i].sum() / 4
    return sites[-1]


def with_an_iterator(x):
    rates = iter(np.linspace(0, 1, 50).tolist())
    for _ in range(50):
        x = x + next(rates)
    return x


def with_shared_names(x):
    total = np.zeros(3)
    for _ in range(40):
        alias = total
        total += x
        previous = alias
    return previous


def with_a_list_that_grows(x):
    pending = [0.5] * 40
    for rate in pending:
        x = x + rate
        if len(pending) < 45:
            pending.append(2.0)
    return x


def with_another_name(x):
    u, v = x * 1, x * 2
    kept = (u,)
    for _ in range(41):
        u[0] += 0.01 * kept[0][0]
        u, v = v, u
    return u


def with_large_powers(x):
    for k in range(1, 1100):
        x = x + 1 / k**7
    return x


def with_an_option(x):
    def shifted(x, by):
        return x if by is None else x + by

    for i in range(40):
        shift = None
        if i % 2:
            shift = x / 99
        x = shifted(x, shift)
    return x


def with_a_flag(x):
    for i in range(40):
        late = i > 30
        x = x * 2 if late is True else x + 1
    return x


@pytest.mark.parametrize("function", [f for name, f in list(globals().items()) if name.startswith("with_")])
def test_what_python_alone_can_do_is_unrolled(function):
    np.testing.assert_allclose(tfc.jit(function)(X), function(X.copy()), 1e-12)


def test_a_mistake_after_a_long_loop_is_reported_without_unrolling_it(capsys):
    def mistaken(x):
        print("traced")
        for _ in range(2000):
            x = x + 1
        return x.total()

    with pytest.raises(AttributeError, match="total"):
        tfc.jit(mistaken)(X)
    assert capsys.readouterr().out == "traced\n"


def test_the_log_says_why(monkeypatch, capsys):
    monkeypatch.setenv("TFC_LOG", "compile")
    tfc.jit(with_history)(X)
    assert "for _ in range(60):\n    since this appends to history" in capsys.readouterr().err


OUTSIDE = np.zeros(3)


def appends(x):
    history = []
    while x.sum() < 10:
        x = x + 1
        history.append(x)
    return len(history)


def changes_a_global(x):
    while x.sum() < 10:
        x = x + 1
        OUTSIDE[0] += 1
    return x


def changes_its_rank(x):
    while x.sum() < 10:
        x = x[None] + 1
    return x


def changes_a_string(x):
    mode = "low"
    while x.sum() < 10:
        x, mode = x + 1, mode + "er"
    return x * len(mode)


def advances_an_iterator(x):
    for rate in iter([1.0, 2.0, 3.0]):
        if x.sum() > rate:
            break
    return rate


def shares_and_changes(x):
    previous = x * 0
    while x.sum() < 10:
        x += previous + 1
        previous = x
    return x


def never_ends(x):
    while True:
        x = x + 1


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (appends, tfc.EffectError, "appends to history"),
        (changes_a_global, tfc.EffectError, "OUTSIDE"),
        (changes_its_rank, tfc.TracerError, r"x is f64\["),
        (changes_a_string, tfc.TracerError, "mode is 'low"),
        (advances_an_iterator, tfc.TracerError, "iterator"),
        (shares_and_changes, tfc.AliasError, "may share"),
        (never_ends, tfc.ArgumentError, "never ends"),
    ],
)
def test_what_cannot_be_unrolled_raises_at_its_line(function, error, words):
    with pytest.raises(error, match=words) as caught:
        tfc.jit(function)(X.copy())
    assert (caught.value.where.file, caught.value.where.function) == (__file__, function.__name__)
    assert not OUTSIDE.any()


def test_a_first_step_that_differs_must_be_taken():
    def spread(x, steps):
        total = 0
        for _ in range(steps):
            total = total + x
        return total

    jitted = tfc.jit(spread, signature=("f64[n]", "i64[]"))
    np.testing.assert_allclose(jitted(X, 4), 4 * X)
    with pytest.raises(tfc.ShapeError, match="at least one step"):
        jitted(X, 0)
    assert tfc.jit(spread)(X, 0).shape == ()


def test_an_argument_is_changed_only_if_python_would_change_it():
    def normalise(x):
        while x.max() > 1:
            x = x / 2
        x[0] = 7
        return x

    jitted, x = tfc.jit(normalise), np.array([1.0, 4.0])
    assert jitted(x).tolist() == [7, 1] and x.tolist() == [1, 4]
    with pytest.raises(tfc.AliasError, match="may be the same"):
        jitted(np.array([0.5, 0.25]))


def test_a_python_number_keeps_its_width_on_its_way():
    def clock(x, steps):
        time = 0.0
        for _ in range(steps):
            time += x[0] if x[0] > 1 else 1e-3
        return time

    narrow = X.astype(np.float32)
    assert tfc.jit(clock)(narrow, 100_000).item() == clock(narrow, 100_000)
    assert tfc.vmap(lambda x: x if x > 0 else 0)(narrow).dtype == np.float32
    with pytest.raises(tfc.RangeError, match="too large"):
        tfc.jit(lambda n: n if n > 10 else 0.5, signature="i64[]")(2**53 + 1)


def heron(a):
    root = a
    while abs(root * root - a) > 1e-14 * a:
        root = (root + a / root) / 2
    return root


def test_every_transform_goes_through_a_while():
    values = np.array([0.3, 2.0, 90.0])
    np.testing.assert_allclose(tfc.vmap(heron)(values), values**0.5, 1e-14)
    np.testing.assert_allclose(tfc.jit(tfc.vmap(tfc.grad(heron)))(values), 0.5 * values**-0.5, 1e-9)
    assert float(tfc.jit(tfc.grad(tfc.grad(heron)))(2.0)) == pytest.approx(-0.25 * 2**-1.5, 1e-8)
    assert float(tfc.jit(lambda a: tfc.jvp(heron, (a,), (1.0,))[1])(2.0)) == pytest.approx(0.5 * 2**-0.5)
    assert float(tfc.jit(tfc.grad(tfc.checkpoint(heron)))(2.0)) == pytest.approx(0.5 * 2**-0.5)
    assert float(tfc.scan(lambda total, a: (total + heron(a), None), 0.0, values)[0]) == pytest.approx(sum(values**0.5))


def test_a_function_with_its_own_rule_and_the_rule():
    root = tfc.custom_jvp(heron)

    @root.defjvp
    def _(primals, tangents):
        if primals[0] > 100:
            return root(*primals), 0 * tangents[0]
        return root(*primals), tangents[0] / (2 * root(*primals))

    gradient = tfc.jit(tfc.grad(root))
    assert (float(gradient(4.0)), float(gradient(400.0))) == pytest.approx((0.25, 0))


@pytest.mark.parametrize("target", TARGETS)
def test_on_every_target(target):
    def settle(x):
        u = np.zeros(len(x))
        for i in range(1, len(x)):
            u[i] = u[i - 1] / 2 + (x[i] if x[i] > 0 else x[:i] @ x[:i])
        while u.max() > 0.1:
            u /= 2
        return u @ u

    gradient = tfc.jit(tfc.value_and_grad(settle), signature="f64[n]", target=target)
    for found, expected in zip(gradient(X), tfc.value_and_grad(settle)(X)):
        np.testing.assert_allclose(np.asarray(found), expected, 1e-13)
