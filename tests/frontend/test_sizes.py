"""Symbolic sizes as users meet them: as numbers, in Python control flow, in broadcasts and in guards."""

import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tfc

TOTAL = [
    *[operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor],
    *[operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge],
]
DIVIDING = [operator.truediv, operator.floordiv, operator.mod, divmod]


def arithmetic(n, m):
    pairs = [(n, m), (n - 3, 2), (-5, m), (n > 1, m > 1), (n == m, 3), (n != 2, True)]
    quotients = [(n - 3, m + 1), (n, -m - 1), (n - 3, 2), (n, -3), (7, m + 1), (n, 2.5), (1.5, m + 1), (n > 1, 2)]
    return [
        [function(*pair) for function in TOTAL for pair in pairs],
        [function(*pair) for function in DIVIDING for pair in quotients],
        [-n, +n, abs(n - 3), ~n, -(n > 1), round(n), math.floor(n), math.ceil(n), math.trunc(n), sum([n > 0, m > 0])],
        [n**0, n**2, (n - 3) ** 3, (n + 1) ** -1, 2.0**n, n << 2, (n - 3) >> 1, n * 0.5, n + 1j, n < 2.5],
        [np.minimum(n, m), np.maximum(n, 2), np.int64(2) * n, math.prod((n, m))],
    ]


def test_operators_agree_with_int():
    f = tfc.jit(lambda x: arithmetic(*x.shape), signature="f64[n, m]")
    for shape in [(0, 0), (0, 1), (1, 1), (2, 5), (7, 3), (100, 0)]:
        for found, expected in zip(f(np.zeros(shape)), arithmetic(*shape), strict=True):
            for i, (a, b) in enumerate(zip(found, expected, strict=True)):
                assert_array_equal(np.asarray(a), np.asarray(b), f"entry {i} at {shape}", strict=True)
    assert f.compile_count == 1


NEEDS_THE_VALUE = {
    "range": lambda n: sum(range(n)),
    "int": int,
    "sqrt": math.sqrt,
    "repetition": lambda n: len([0] * n),
    "key": lambda n: {2: 20, 70: 700}[n],
    "exponent": lambda n: float(2**n),
    "negative exponent": lambda n: 2 ** (3 - n),
    "shift": lambda n: float(1 << n),
    "if": lambda n: 1 if n > 3 else 2,
    "min": lambda n: min(n, 3),
}


def test_a_size_that_python_needs_is_specialised_without_a_signature():
    f = tfc.jit(lambda x: {name: use(x.shape[0]) for name, use in NEEDS_THE_VALUE.items()}, dynamic=True)
    for n in (2, 70, 2):
        assert {name: x.item() for name, x in f(np.zeros(n)).items()} == {
            k: use(n) for k, use in NEEDS_THE_VALUE.items()
        }
    assert f.compile_count == 2


def test_with_a_signature_most_of_those_are_computed_as_the_program_runs():
    uses = {name: NEEDS_THE_VALUE[name] for name in ("int", "sqrt", "exponent", "shift", "if", "min")}
    f = tfc.jit(lambda x: {name: use(x.shape[0]) for name, use in uses.items()}, signature="f64[n]")
    for n in (2, 50):
        assert {name: x.item() for name, x in f(np.zeros(n)).items()} == {k: use(n) for k, use in uses.items()}
    with pytest.raises(tfc.RangeError, match="overflows"):
        f(np.zeros(70))
    with pytest.raises(tfc.ArgumentError, match="negative"):
        tfc.jit(lambda x: NEEDS_THE_VALUE["negative exponent"](x.shape[0]), signature="f64[n]")(np.zeros(5))


@pytest.mark.parametrize(
    "name", sorted(NEEDS_THE_VALUE.keys() - {"int", "sqrt", "exponent", "negative exponent", "shift", "if", "min"})
)
def test_a_size_that_python_needs_is_an_error_with_a_signature(name):
    with pytest.raises(tfc.TracerError, match="leaves to run time"):
        tfc.jit(lambda x: NEEDS_THE_VALUE[name](x.shape[0]), signature="f64[n]")(np.zeros(2))


def test_a_comparison_specialises_only_to_its_answer():
    f = tfc.jit(lambda x: x + 1 if (x.shape[0] > 3) & (x.shape[0] < 100) else x - 1, dynamic=True)
    assert [float(f(np.zeros(n))[0]) for n in (4, 9, 1, 3, 99)] == [1, 1, -1, -1, 1]
    assert f.compile_count == 2


def test_only_the_size_that_python_needs_is_specialised():
    f = tfc.jit(lambda x: sum(list(x)), dynamic=True)
    for shape in [(2, 3), (2, 5), (2, 0), (3, 5)]:
        assert_array_equal(np.asarray(f(np.ones(shape))), np.ones(shape).sum(0))
    assert f.compile_count == 2


@pytest.mark.parametrize("divide", [lambda n: 6 // n, lambda n: 1.0 / n], ids=["int", "float"])
def test_division_by_a_size_of_zero_raises_as_for_int(divide):
    f = tfc.jit(lambda x: divide(x.shape[0]), signature="f64[n]")
    with pytest.raises(ZeroDivisionError, match="n = 0"):
        f(np.zeros(0))
    assert f(np.zeros(4)).item() == divide(4)


def test_a_power_of_a_size_never_wraps():
    named = tfc.jit(lambda x: 1.0 * x.shape[0] ** 5, signature="f64[n]")
    assert float(named(np.zeros(10))) == 1e5
    with pytest.raises(OverflowError, match="n = 10000"):
        named(np.zeros(10_000))
    assert float(tfc.jit(named.function, dynamic=True)(np.zeros(10_000))) == 1e20


def test_a_size_works_wherever_a_size_or_a_scalar_does():
    def uses(xp, x):
        n = x.shape[0]
        slices = [x[-2:], x[:-1], x[::-2], x[n // 2 :], x[1:] - x[:-1]]
        return [*slices, xp.arange(n), xp.zeros((n, 2)), xp.pad(x, (n, 1)), x / n, xp.stack([x, x]).reshape(2, -1)]

    f = tfc.jit(lambda x: uses(tfc, x), signature="f32[n]")
    for n in (0, 1, 4):
        x = np.arange(n, dtype=np.float32)
        for found, expected in zip(f(x), uses(np, x), strict=True):
            assert_array_equal(np.asarray(found), expected, strict=True)


def test_a_size_that_turns_out_to_be_one_broadcasts_in_value_and_gradient():
    f = tfc.jit(tfc.value_and_grad(lambda x, y: tfc.sum(x * y), (0, 1)), dynamic=True)
    for n, m in [(3, 3), (1, 3), (3, 1), (1, 1), (0, 1), (1, 0)]:
        x, y = np.arange(n) + 2.0, np.arange(m) + 5.0
        value, (dx, dy) = f(x, y)
        wide_x, wide_y = np.broadcast_arrays(x, y)
        assert float(value) == (x * y).sum()
        assert_array_equal(np.asarray(dx), wide_y.sum(keepdims=True) if n == 1 else wide_y, strict=True)
        assert_array_equal(np.asarray(dy), wide_x.sum(keepdims=True) if m == 1 else wide_x, strict=True)
    with pytest.raises(tfc.ShapeError, match="x_0 = 2, y_0 = 3"):
        f(np.ones(2), np.ones(3))
    assert f.compile_count == 1


def test_compiled_guards_give_the_values_and_the_line_and_the_function_lives():
    @tfc.jit(signature=("f64[n]", "f64[m]"))
    def pairs(x, y):
        total = x + y
        return total.reshape(-1, 2)

    for sizes, found, line in [((4, 1), "m = 1, n = 4", "total = x + y"), ((3, 3), "= 3", "total.reshape(-1, 2)")]:
        with pytest.raises(tfc.ShapeError, match=found) as caught:
            pairs(*map(np.ones, sizes))
        assert caught.value.where.file == __file__
        assert line in str(caught.value)
        assert pairs(np.ones(4), np.ones(4)).tolist() == [[2, 2], [2, 2]]
    assert pairs.compile_count == 1


def test_a_guard_stays_when_its_op_is_dead():
    f = tfc.jit(lambda x, y: [x @ y, 1.0][1], signature=("f64[n]", "f64[m]"))
    with pytest.raises(tfc.ShapeError):
        f(np.ones(2), np.ones(3))


def test_relations_are_proved_or_refuted_while_tracing():
    proved = tfc.jit(lambda x: x[1:] - x[:-1], signature="f64[n]")
    assert "tfc.guard" not in proved.lower().text("ad")
    with pytest.raises(tfc.ShapeError, match=r"f64\[n\] and f64\[n \+ 1\]"):
        tfc.jit(lambda x, y: x + y, signature=("f64[n]", "f64[n + 1]")).lower()
