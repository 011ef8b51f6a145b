"""A call that runs by a recipe gives just what the function gives: the same bits, layout, record and errors."""

import gc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.op_cases import CASES
from support.op_cases.case import LARGE, SMALL, Sizes
from support.recipes import learning

import tfc
from tfc.frontend.core.nodes import Output
from tfc.frontend.functions.ufuncs import unchanged
from tfc.frontend.graphs.subgraph import Subgraph
from tfc.frontend.numpy.public import with_numpys_meaning
from tfc.frontend.recipes import book
from tfc.ir import ops

X = np.arange(1.0, 13.0).reshape(3, 4) / 7


def bits(array):
    return array.dtype, array.shape, array.tobytes()


def facts(x):
    """All that can be told of a result. For a variable, that includes the ops and the data on its tape."""
    if not isinstance(x, tfc.Array):
        return repr(x)
    place, record = x._place, None
    if isinstance(x, tfc.Variable):
        graph = Subgraph([x._value])
        inputs = [bits(each.data if isinstance(each, Output) else each) for each in graph.inputs]
        # A rule is keyed by the identity of its call.
        record = None if any(node.op.has_result_list for node, *_ in graph._steps) else (graph.key(), inputs)
    where = place and (place.is_read_only, place.is_recording, place.memory.is_reshaped)
    return type(x), x._type, bits(x._host), x._strides, x._is_weak, x._device, where, record


def as_variable(x):
    return tfc.variable(x) if x.dtype.kind in "fc" else tfc.asarray(x)


def outcome(case, make, arrays):
    try:
        results = case.formula(tfc, *map(make, arrays))
    except tfc.Error as error:
        return type(error), error.message
    return list(map(facts, results if isinstance(results, list | tuple) else [results]))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("case", CASES, ids=repr)
def test_recipes_agree_with_the_functions_over_the_op_table(case):
    dtypes = [dtype for dtype in case.dtypes() if dtype in (np.float64, np.complex128, np.float32, np.int32, np.bool_)]
    calls = [(dtype, SMALL) for dtype in dtypes] + [(dtypes[0], sizes) for sizes in (LARGE, Sizes(1, 1, 1))]
    for make, (dtype, sizes) in ((make, call) for make in (tfc.asarray, as_variable) for call in calls):
        first, other = (case.arguments(dtype, sizes, seed) for seed in (0, 1))
        with learning(at_once=False):
            expected = outcome(case, make, other)
        with learning(at_once=True):
            outcome(case, make, first)
            assert outcome(case, make, other) == expected, (make, dtype, sizes)


COMMON = [
    *("a + b", "a * 2.5", "2.5 - a", "a / 3", "a ** 2", "-a", "a * 1j", "a * b[0]", "a * X", "a * np.float32(3)"),
    *("tfc.sin(a)", "np.sin(a)", "np.maximum(a, b)", "tfc.where(X > 1, a, 0.5)", "tfc.clip(a, 0.5, 1.0)"),
    *("a.sum()", "np.sum(a, axis=0, keepdims=True)", "a.mean(1)", "a.max()", "a @ b.T", "np.tensordot(a, b, (0, 0))"),
    *(
        "tfc.einsum('ij,kj->ki', a, b)",
        "a.reshape(2, 6)",
        "a.T.reshape(-1)",
        "tfc.swapaxes(a, 0, 1)",
        "a[1]",
        "a[1, 2]",
    ),
    *("a[::-1, None, 1:3]", "tfc.concatenate([a, b], axis=1)", "np.stack((a, b))", "a.astype(np.float32)"),
]


@pytest.fixture
def inferences(monkeypatch):
    """One entry for each op that was applied without a recipe."""
    noted, infer = [], ops.Op.infer
    monkeypatch.setattr(ops.Op, "infer", lambda op, *rest: noted.append(op) or infer(op, *rest))
    return noted


@pytest.mark.parametrize("make", [tfc.asarray, tfc.variable])
@pytest.mark.parametrize("text", COMMON)
def test_common_calls_come_to_decide_nothing(text, make, inferences):
    formula = eval(f"lambda a, b: {text}")
    with learning(at_once=False):
        expected = facts(formula(make(X[::-1].copy()), make(X * X)))
    for _ in range(book.CALLS_BEFORE_LEARNING):
        formula(a := make(X), a)  # One array twice, which the later call must not be taken for.
    inferences.clear()
    assert facts(formula(make(X[::-1].copy()), make(X * X))) == expected
    assert inferences == []


@pytest.mark.parametrize("text", COMMON)
def test_a_gradient_is_the_same_by_recipes(text, inferences):
    formula = eval(f"lambda a, b: {text}")

    def loss(a, b):
        inferences.clear()
        y = formula(a, b)
        undecided.append(len(inferences))
        return abs(y * y).sum()

    gradient, undecided = tfc.grad(loss, (0, 1)), []
    with learning(at_once=False):
        expected = gradient(X * X, X + 1)
    with learning(at_once=True):
        gradient(X, X)
        assert list(map(facts, gradient(X * X, X + 1))) == list(map(facts, expected))
    assert undecided[-1] < undecided[0]


NUMBERS = [
    2.0,
    0.5,
    -1.0,
    0.0,
    -0.0,
    1e300,
    np.nan,
    2,
    1,
    True,
    300,
    2**70,
    1j,
    np.float32(2),
    np.int8(2),
    np.float64(3),
]


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "i1", "?"])
@pytest.mark.parametrize("text", ["a * n", "a ** n", "n / a", "a < n", "tfc.where(a != 0, n, a)", "a.sum(initial=n)"])
def test_each_number_gets_its_own_result(text, dtype):
    formula, a = eval(f"lambda a, n: {text}"), tfc.asarray(np.array([0, 1, -3, 100]).astype(dtype))

    def outcomes():
        for n in NUMBERS:
            try:
                yield facts(formula(a, n))
            except (tfc.Error, RuntimeWarning) as error:
                yield type(error), error.args

    with learning(at_once=False), warnings.catch_warnings(action="error"):
        expected = list(outcomes())
    with learning(at_once=True):
        for action in ("ignore", "error"):
            with warnings.catch_warnings(action=action):
                found = list(outcomes())
        assert found == expected


def test_a_check_of_the_data_still_raises_at_the_users_line():
    base = tfc.asarray([2, 3])
    with learning(at_once=True):
        assert [(base ** tfc.asarray([1, 2])).tolist() for _ in range(2)] == [[2, 9]] * 2
        with pytest.raises(tfc.ArgumentError, match="negative integer power") as raised:
            base ** tfc.asarray([1, -2])
    assert raised.value.where.file == __file__


def by_branch(x):
    return x + 1 if x.sum() > 0 else x - 1


def behind_the_journal(x):
    return x + tfc.asarray(x._host)


@pytest.mark.parametrize("function", [by_branch, behind_the_journal])
def test_a_function_that_reads_data_gets_no_recipe(function):
    public = with_numpys_meaning(function)
    with learning(at_once=True):
        for x in (X, 2 * X, -X):
            assert public(tfc.asarray(x)).tolist() == function(tfc.asarray(x)).tolist()


def test_a_call_that_writes_does_so_once_each_time():
    total, ones, plain = tfc.zeros(3) + 0, tfc.asarray(np.ones(3)), np.zeros(3)
    with learning(at_once=True):
        for _ in range(3):
            assert np.add(total, ones, out=total) is total
            np.add(plain, ones, out=plain)
    assert total.tolist() == plain.tolist() == [3, 3, 3]


def test_results_share_no_memory_with_operands_or_each_other():
    x, given = tfc.asarray(X), X.copy()
    with learning(at_once=True):
        results = [each for _ in range(3) for each in (+x, tfc.ones_like(x) + 1, tfc.where(True, given, x))]
    expected = [each.tolist() for each in results]
    given[...] = x[...] = -1
    for i, each in enumerate(results):
        np.asarray(each)[...] = 0
        assert [later.tolist() for later in results[i + 1 :]] == expected[i + 1 :]


def test_memory_that_numpy_holds_is_copied():
    x, copy = tfc.asarray(X), with_numpys_meaning(unchanged)
    with learning(at_once=True):
        copy(x)
        lent, result = np.asarray(x), copy(x)
    lent[...] = 0
    assert result.tolist() == X.tolist()


def test_a_view_of_written_memory_is_not_taken_for_another():
    with learning(at_once=True):
        for shape in [(2, 6), (4, 3), (2, 6)]:
            view = (x := tfc.asarray(X)).reshape(shape)
            x += 1
            assert facts(-view) == facts(-tfc.asarray(X + 1).reshape(shape))


def test_a_reshape_of_an_unknown_layout_keeps_its_doubt():
    with learning(at_once=True):
        for _ in range(3):
            product = tfc.einsum("ij,kj->ki", tfc.asarray(X), tfc.asarray(X))
            product.reshape(-1)[0] = 1
            with pytest.raises(tfc.AliasError):
                product + 1


def test_what_a_look_does_not_show_is_still_checked():
    v, other, kept = tfc.variable(X), tfc.AdContext().variable(X), []
    with learning(at_once=True):
        assert [type(v * v) for _ in range(2)] == [tfc.Variable] * 2
        with tfc.no_grad():
            assert [type(v * v) for _ in range(2)] == [tfc.Array] * 2
        with pytest.raises(tfc.ContextMismatchError):
            v * other
        for _ in range(2):
            tfc.vjp(lambda x: kept.append(x) or -x, X)
        with pytest.raises(tfc.TracerError, match="escaped"):
            -kept[0]
        # The outer tracer looks as the inner one does.
        assert [float(tfc.grad(lambda x: tfc.grad(lambda y: y * y * x * x)(x))(2.0)) for _ in range(2)] == [24] * 2


def test_the_book_is_bounded_and_keeps_no_array(monkeypatch):
    monkeypatch.setattr(book, "MAX_RECIPES", 10)
    x = tfc.asarray(X)
    data = weakref.ref(x._host)
    with learning(at_once=True):
        for i in range(35):
            assert (x * i).tolist() == (x * i).tolist() == (X * i).tolist()
            assert 0 < len(book._recipes) <= 10 and len(book._sightings) <= 10
        del x
        gc.collect()
        assert data() is None


def test_threads_learn_and_forget_at_once(monkeypatch):
    monkeypatch.setattr(book, "MAX_RECIPES", 8)

    def work(seed):
        x = np.random.default_rng(seed).random(1000 + seed % 3)
        return all(
            ((tfc.asarray(x) * (i % 5) - 0.5) / x).tolist() == ((x * (i % 5) - 0.5) / x).tolist() for i in range(40)
        )

    with learning(at_once=True), ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(12)))
