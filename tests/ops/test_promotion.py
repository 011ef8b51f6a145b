"""NumPy 2's promotion, over every pair of dtypes and Python numbers."""

import itertools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.op_cases.case import assert_matches
from support.targets import TARGETS

import tfc
from tfc.ir.types import DTYPES

ARRAYS = [np.array([1, 2, 3]).astype(dtype) for dtype in DTYPES.values()]
NUMBERS = [True, 2, 2.5, 2 + 1j]
OPERATORS = [
    getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "eq", "or_")
]
FUNCTIONS = [
    lambda x, y: np.where(np.array([True, False, True]), x, y),
    lambda x, y: np.concatenate([np.ravel(x), np.ravel(y)]),
    lambda x, y: np.outer(x, y),
    np.arctan2,
    np.left_shift,
]


def ours(x):
    return tfc.asarray(x) if isinstance(x, np.ndarray) else x


def assert_agrees(function, x, y):
    """NumPy's result, or tfc's version of NumPy's error."""
    what = f"{function} of {x!r} and {y!r}"
    try:
        with np.errstate(all="ignore"):
            expected = np.asarray(function(x, y))
    except (TypeError, OverflowError) as error:
        with pytest.raises(tfc.DTypeError if isinstance(error, TypeError) else tfc.RangeError):
            function(ours(x), ours(y))
    else:
        assert_matches([function(ours(x), ours(y))], [expected], 4, what)


@pytest.mark.sampled(7)
@pytest.mark.parametrize("x", ARRAYS, ids=lambda x: str(x.dtype))
def test_every_pair(x):
    for other in (*ARRAYS, *NUMBERS, *(array[1] for array in ARRAYS)):
        assert tfc.result_type(ours(x), other) == np.result_type(x, other)
        for function in OPERATORS + FUNCTIONS:
            assert_agrees(function, x, other)
            assert_agrees(function, other, x)


integers = st.integers(-300, 300) | st.builds(
    lambda sign, bits, offset: sign * 2**bits + offset,
    st.sampled_from([1, -1]),
    st.sampled_from([7, 8, 15, 16, 31, 32, 53, 63, 64, 80]),
    st.integers(-1, 1),
)


def ends(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, 0, limits.max - 1, limits.max], dtype)


INTEGER_ARRAYS = [ends(dtype) for dtype in DTYPES.values() if dtype.kind in "iu"]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.sampled_from(INTEGER_ARRAYS + ARRAYS[-4:-2]), integers)
def test_python_integers_of_any_size(x, number):
    for function in (operator.add, operator.truediv, operator.eq, operator.lt, operator.ge, np.maximum):
        assert_agrees(function, x, number)
        assert_agrees(function, number, x)


def test_integers_compare_by_value():
    for x, y in itertools.product(INTEGER_ARRAYS, repeat=2):
        for function in (operator.eq, operator.lt, operator.le):
            assert_agrees(function, x[:, None], y)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("target", TARGETS)
def test_python_arguments_stay_weak_in_compiled_code(target):
    def products(arrays, numbers):
        return [x * number for x in arrays for number in numbers]

    assert_matches(tfc.jit(products, target=target)(ARRAYS, NUMBERS), products(ARRAYS, NUMBERS), 0)


@pytest.mark.parametrize("target", TARGETS)
def test_compiled_code_refuses_an_integer_that_does_not_fit(target):
    add = tfc.jit(lambda x, number: x + number, target=target)
    assert add(np.zeros(1, "u1"), 255).tolist() == [255]
    for number in (256, -1):
        with pytest.raises(tfc.RangeError, match="does not fit in uint8"):
            add(np.zeros(1, "u1"), number)


def test_a_list_takes_the_dtype_directly():
    assert tfc.asarray([2**63 + 1, 1.0], "u8").tolist() == [2**63 + 1, 1]
    with pytest.raises(tfc.RangeError, match="does not fit in int8"):
        tfc.asarray([1, 300], "i1")
