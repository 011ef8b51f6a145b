"""Loops that Python unrolls and a pass rolls up again, against NumPy and against derivatives by complex steps."""

import numpy as np
import pytest

import tfc

STEPS = 150


def euler(p, x):
    for _ in range(STEPS):
        x = x + 0.01 * np.sin(p[0] * x + p[1])
    return (x * x).sum()


def driven(p, x):
    """Each step has numbers of its own."""
    for i in range(STEPS):
        x = 0.9 * x + np.cos(0.1 * i * p[0]) * np.array([i % 3, 0.0, -1.0, 0.5 * i]) / (1 + i)
    return x.sum()


def leapfrog(p, x):
    before = 0.5 * x
    for _ in range(STEPS):
        before, x = x, 2 * x - before + 0.01 * p[0] * (np.roll(x, 1) - x) - 0.001 * x**3
    return (x * before).sum()


def three_levels(p, x):
    history = [x, 0.9 * x, 0.8 * x]
    for _ in range(STEPS):
        history.append(0.5 * history[-1] + 0.2 * np.sin(history[-3] * p[1]) + 0.1 * p[0])
    return (history[-1] * history[-2] + history[-3]).sum()


def with_weights(p, x):
    for i in range(STEPS):
        x = np.tanh(x * p[2 * i + 1] + p[-1 - i]) + 0.5 * x
    return x.sum()


def recorded(p, x):
    rows, total = [], 0.0
    for i in range(STEPS):
        x = x + 0.01 * np.cos(x * p[0])
        total = total + (x * x).sum()
        if i % 2:
            rows.append(x * p[1])
    return (np.stack(rows) * np.linspace(0, 1, len(rows))[:, None]).sum() + total + rows[7][0]


def with_invariants(p, x):
    for _ in range(STEPS):
        x = np.linalg.solve(np.eye(4) * 2 + np.outer(p[:4], p[4:8]) / 10, np.sin(x)) + x * np.exp(-(p[0] ** 2))
    return x.sum()


def alternating(p, x):
    for i in range(STEPS):
        x = np.sin(x) + p[0] * 0.1 if i % 2 else np.cos(x[::-1]) * p[1] + 0.3 * x
    return x.sum()


def two_in_a_row(p, x):
    for _ in range(STEPS):
        x = x + 0.01 * np.sin(p[0] * x)
    y = x * x
    for _ in range(STEPS):
        y = 0.99 * y + 0.01 * np.cos(y * x)
    return y.sum()


def written_in_place(p, x):
    x = x.copy() + 0 * p[0]
    for _ in range(STEPS):
        x[1:-1] += 0.1 * (x[2:] - 2 * x[1:-1] + x[:-2]) * p[0]
        x[0] = x[1] * p[1]
    return (x * x).sum()


PROGRAMS = [
    *(euler, driven, leapfrog, three_levels, with_weights),
    *(recorded, with_invariants, alternating, two_in_a_row, written_in_place),
]
P, X = np.random.default_rng(0).uniform(0.2, 0.9, 2 * STEPS + 1), np.array([0.3, -0.7, 1.1, 0.2])


def count_loops(jitted, *arguments):
    return jitted.lower(*arguments).text("ad").count('"tfc.scan"')


@pytest.mark.parametrize("program", PROGRAMS)
def test_value_and_gradient(program):
    compiled = tfc.jit(tfc.value_and_grad(program, argnums=(0, 1)))
    value, (by_p, by_x) = compiled(P, X)
    assert count_loops(compiled, P, X) >= 2 * (1 + (program is two_in_a_row))
    np.testing.assert_allclose(value, program(P, X), rtol=1e-11)
    random = np.random.default_rng(1)
    for _ in range(3):
        dp, dx = random.normal(size=P.shape), random.normal(size=X.shape)
        expected = program(P + 1e-30j * dp, X + 1e-30j * dx).imag / 1e-30
        np.testing.assert_allclose(np.asarray(by_p) @ dp + np.asarray(by_x) @ dx, expected, rtol=1e-9)


def test_symbolic_sizes():
    compiled = tfc.jit(leapfrog, signature=("f64[m]", "f64[n]"))
    for x in (X, np.linspace(0, 1, 37), X[:1]):
        np.testing.assert_allclose(compiled(P, x), leapfrog(P, x), rtol=1e-11)
    assert count_loops(compiled, P, X) == compiled.compile_count == 1


def test_a_short_loop_stays_unrolled():
    assert count_loops(tfc.jit(lambda x: np.sin(np.sin(np.sin(np.sin(x))))), X) == 0


def test_a_derivative_in_each_step():
    def descend(gradient, x):
        for _ in range(60):
            x = x - 0.1 * gradient(x)
        return x

    compiled = tfc.jit(lambda x: descend(tfc.grad(lambda y: (np.cos(y) * y).sum()), x))
    np.testing.assert_allclose(compiled(X), descend(lambda y: np.cos(y) - y * np.sin(y), X), rtol=1e-12)
    assert count_loops(compiled, X) == 1


def test_a_second_derivative_still_sees_a_kink_from_step_to_step():
    def f(x):
        size = abs(x)
        for _ in range(400):
            size = size * 1.001
        return size * size

    np.testing.assert_allclose(tfc.jit(tfc.grad(tfc.grad(f)))(0.0), 2 * 1.001**800, rtol=1e-12)


def test_a_check_in_a_step_fails_at_its_line():
    def walk(table, position):
        for _ in range(STEPS):
            position = position + table[position]
        return position

    compiled = tfc.jit(walk)
    assert compiled(np.ones(200, int), np.array(0)) == STEPS
    assert count_loops(compiled, np.ones(200, int), np.array(0)) == 1
    with pytest.raises(IndexError, match="index 200 is out of range") as caught:
        compiled(np.ones(200, int), np.array(100))
    assert f":{walk.__code__.co_firstlineno + 2}" in str(caught.value)


def test_zeros_of_a_cotangent_stay_exact():
    def f(x):
        for _ in range(STEPS):
            x = np.sqrt(x) * 0.5 + 0.5 * x
        return x[1]

    np.testing.assert_allclose(tfc.jit(tfc.grad(f))(np.array([0.0, 1.0])), [0, 0.75**STEPS], rtol=1e-12)


def test_a_few_tiny_steps_at_the_end_of_a_long_function():
    def f(x):
        x = euler(np.ones(2), x)
        for _ in range(8):
            x = np.cos(x)
        return x

    assert float(tfc.jit(f)(np.ones(4))) == pytest.approx(f(np.ones(4)))
