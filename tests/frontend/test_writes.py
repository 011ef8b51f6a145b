"""Changes in place and views, against NumPy: eagerly, compiled, on the tape and in lazy graphs."""

import copy
import tracemalloc

import numpy as np
import pytest
from support.meaning import EAGER_WAYS, WAYS, assert_same, check, check_gradient, fresh, transformed
from support.targets import GPU_TARGETS
from support.writing_programs import PROGRAMS, A, K, V

import tfc

NAMES = list(PROGRAMS)
X, W = np.array([2.0, 3.0, 5.0]), np.array([1.0, 10.0, 100.0])


def all_of(names):
    """One function of a copy of the arguments for each program, so that one compile checks them all."""
    return lambda *groups: [PROGRAMS[name](*group) for name, group in zip(names, groups)], [(A, V, K)] * len(names)


@pytest.mark.parametrize("way", [*EAGER_WAYS])
@pytest.mark.parametrize("name", NAMES)
def test_as_numpy_eagerly(name, way):
    check(way, PROGRAMS[name], A, V, K)


@pytest.mark.sampled(11)
@pytest.mark.parametrize("way", ["static", "symbolic"])
@pytest.mark.parametrize("name", NAMES)
def test_as_numpy_compiled(name, way):
    check(way, PROGRAMS[name], A, V, K)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", ["overlap", "parts_of_complex", "masks"])
def test_as_numpy_in_a_lazy_graph(name):
    check("lazy", PROGRAMS[name], A, V, K)


@pytest.mark.slow
@pytest.mark.parametrize("target", GPU_TARGETS)
def test_as_numpy_on_a_gpu(target):
    function, groups = all_of(["assignments", "traced_positions", "overlap", "views_follow"])
    check(transformed(lambda f: tfc.jit(f, target=target)), function, *groups)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", NAMES)
def test_gradients_against_finite_differences(name):
    check_gradient(PROGRAMS[name], A, V, K)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", ["assignments", "traced_positions", "overlap", "parts_of_complex", "out_and_where"])
def test_compiled_gradients(name):
    check_gradient(PROGRAMS[name], A, V, K, transform=tfc.jit)


@pytest.mark.parametrize("way", WAYS)
def test_a_write_through_a_view(way):
    def weighted(x):
        y = x * 1
        row = y[1:]
        row *= 2
        return y @ W

    assert_same(WAYS[way](weighted, (X.copy(),))[0], 1062.0)
    assert tfc.grad(weighted)(X).tolist() == [1, 20, 200]


def through_reshapes(a):
    a.reshape(-1)[0] = 100
    a.ravel()[1] = 200
    a.T.reshape(-1)[2] = 300
    doubled = a * 2
    doubled.T.ravel()[3] = 400
    return doubled


BASE = np.arange(48.0).reshape(6, 8).copy()
LAYOUTS = [BASE, BASE.T, BASE[:, ::2], BASE[::2], BASE[::-1, ::-1], BASE[1:, :5], BASE[:1], BASE[:, :1].T, BASE.T[::2]]


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", ["auto", True])
def test_the_layout_of_an_argument_decides_what_is_a_view(dynamic):
    compiled = tfc.jit(through_reshapes, dynamic=dynamic)
    for a in LAYOUTS * 2:
        check(transformed(lambda _: compiled), through_reshapes, a)
        check("vjp", through_reshapes, a)


def test_reshapes_are_views_exactly_where_numpys_are():
    random = np.random.default_rng(0)
    shapes = [(24,), (2, 12), (4, 6), (6, 4), (2, 3, 4), (4, 1, 6), (2, 2, 6), (12, 2), (3, 2, 2, 2), (1, 24)]
    for _ in range(300):
        shape, new = (shapes[i] for i in random.integers(len(shapes), size=2))
        steps, order = random.choice([1, 1, 1, -1, 2], len(shape)), random.permutation(len(shape))
        how = random.choice(["C", "F"])

        def write(base, shape=shape, steps=steps, order=order, new=new, how=how):
            view = base[tuple(slice(None, None, step) for step in steps)].transpose(order)
            view.reshape(new, order=how)[...] += 1
            view.ravel(how)[0] += 10
            (again := -view).reshape(new, order=how)[...] += 1
            return again

        check("eager", write, random.normal(size=np.multiply(shape, abs(steps))))


def test_a_layout_that_numpy_does_not_promise_raises_only_if_it_matters():
    def normalised(a):
        product = np.einsum("ij,jk->ki", a, a.T)
        flat = product.reshape(-1)
        flat /= 2
        return flat

    def read_again(a):
        product = np.einsum("ij,jk->ki", a, a.T)
        product.reshape(-1)[0] = 0
        return product

    check("static", normalised, A)
    with pytest.raises(tfc.AliasError, match=r"reshape\(-1\)\[0\] = 0"):
        tfc.jit(read_again)(A)


def test_a_size_of_one_that_makes_a_view_is_caught_under_a_signature():
    def write(a):
        a.T.reshape(-1)[0] = 5

    f = tfc.jit(write, signature=("f64[n, m]",))
    f(a := np.zeros((2, 3)))
    assert not a.any()
    with pytest.raises(tfc.AliasError):
        f(np.zeros((1, 3)))


def _iadd(x, y):
    x += y


def _set(x, key, value):
    x[key] = value


BAD = {
    "float into int": (lambda a, k: _iadd(k, 0.5), TypeError),
    "complex into real": (lambda a, k: _iadd(a, 1j), TypeError),
    "larger result": (lambda a, k: _iadd(a[0], a), ValueError),
    "wrong shape": (lambda a, k: _set(a, 0, k[:3]), ValueError),
    "out of range": (lambda a, k: _set(a, (k + 5,), 1), IndexError),
    "huge integer": (lambda a, k: _set(k, 0, 2**70), OverflowError),
    "scalar": (lambda a, k: _set(a.sum(), ..., 1), TypeError),
    "diagonal": (lambda a, k: _set(np.diag(a), 0, 1), ValueError),
    "broadcast": (lambda a, k: _iadd(np.broadcast_to(a, (2, 3, 4)), 1), ValueError),
    "imaginary part of a real": (lambda a, k: _set(a.imag, 0, 1), ValueError),
    "locked": (lambda a, k: (a.setflags(write=False), _iadd(a, 1)), ValueError),
    "shape of a transpose": (lambda a, k: setattr(a.T, "shape", (12,)), (AttributeError, ValueError)),
    "out of another shape": (lambda a, k: np.sum(a, 0, out=a), ValueError),
    "copyto casts safely": (lambda a, k: np.copyto(k, a[0]), TypeError),
}


@pytest.mark.parametrize("way", ["eager", "static"])
@pytest.mark.parametrize("name", BAD)
def test_what_numpy_refuses_is_refused_at_its_line(name, way):
    function, error = BAD[name]
    with pytest.raises(error):
        function(*fresh((A, K)))
    with pytest.raises(error, match=r"test_writes\.py") as raised:
        WAYS[way](function, fresh((A, K)))
    assert isinstance(raised.value, tfc.Error)


def test_a_numpy_array_takes_values_but_no_traced_ones():
    total = alias = np.ones(3)
    total += tfc.asarray(X)
    assert total is alias and total.tolist() == [3, 4, 6]
    for write in (lambda x: _iadd(total, x), lambda x: _set(total, 0, x[0]), lambda x: _set(total, ..., x)):
        with pytest.raises(tfc.TracerError, match=r"(?s)from outside.*test_writes\.py"):
            tfc.jit(write)(X)
    assert total.tolist() == [3, 4, 6]


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_numpys_shuffle_loses_nothing():
    x, rows, random = tfc.asarray(V), tfc.asarray(BASE), np.random.default_rng(3)
    random.shuffle(x)
    with pytest.raises(tfc.UnsupportedError, match="permutation"):
        random.shuffle(rows)
    assert sorted(x.tolist()) == sorted(V) and rows.tolist() == BASE.tolist()


def test_an_eager_write_costs_what_it_writes():
    a = tfc.zeros((1000, 1000))
    a[0, 0] = 1
    tracemalloc.start()
    for i in range(1, 20):
        a[i] = a[i - 1] + 1
        a[i, ::2] *= 2
        a[[i], [3]] = a[i, 0]
        np.add.at(a, (i, [1, 1]), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 10 and float(a[1, 0]) == 4


@pytest.mark.parametrize("make", [copy.copy, copy.deepcopy, tfc.array, tfc.stop_gradient, lambda x: x.at[:].get()])
def test_a_copy_is_apart(make):
    x = tfc.asarray(X)
    y = make(x)
    y[0] = 0
    x[1] = 0
    assert (x.tolist(), y.tolist()) == ([2, 0, 5], [0, 3, 5])
    assert tfc.asarray(x) is x and x.astype(float, copy=False) is x


def test_numpys_view_shares_memory_and_no_earlier_value_does():
    x = tfc.asarray(X)
    before, lazy, v = x.copy(), tfc.traced(X) * x, tfc.variable(W)
    early, view = (v * x).sum(), np.asarray(x[1:])
    late, later_copy, pull = (v * x).sum(), x.copy(), tfc.vjp(lambda w: w * x, W)[1]
    view[0] = -1
    x[2] = -2
    assert (x.tolist(), view.tolist()) == ([2, -1, -2], [-1, -2])
    assert before.tolist() == later_copy.tolist() == pull(np.ones(3))[0].tolist() == X.tolist()
    assert lazy.eval().tolist() == (X * X).tolist()
    (early + late).backward()
    assert v.grad.tolist() == (2 * X).tolist()
    with pytest.raises(tfc.TracerError, match="holds"):
        x[0] = v[0]


def test_a_variable_that_is_changed_keeps_its_gradient():
    v = tfc.variable(X)
    v *= v
    v.sum().backward()
    assert v.grad.tolist() == (2 * X).tolist()


def test_a_leaf_stays_one_whatever_is_done_to_it():
    v, p = tfc.variable(np.ones((2, 2))), tfc.traced(X)
    v.shape, tail = -1, p[1:]
    (v * v).sum().backward()
    v.fill(3.0)
    p[...] = W
    v.sum().backward()
    assert v.grad.tolist() == [2] * 4 and isinstance(tail, tfc.TracedTensor) and tail.eval().tolist() == [10, 100]


def test_descent_in_place():
    v = alias = tfc.variable(X)
    old = (v * v).sum()
    for _ in range(3):
        v.zero_grad()
        (v * v).sum().backward()
        with tfc.no_grad():
            v.grad *= 0.25
            v -= v.grad
    assert isinstance(v, tfc.Variable) and alias.tolist() == (X / 8).tolist()
    v.zero_grad()
    old.backward()
    assert v.grad.tolist() == (2 * X).tolist()


def test_a_write_under_no_grad_keeps_the_derivative_of_the_rest():
    v = tfc.variable(X)
    y = v * v
    with tfc.no_grad():
        y[1:][0] = v[2]
    y.sum().backward()
    assert v.grad.tolist() == [4, 0, 10]


def test_a_lazy_leaf_that_is_changed_is_still_a_leaf():
    p = tfc.placeholder("f64[n]")
    p[1:] *= p[:-1]
    assert p.sum().grad(p).eval({p: X}).tolist() == [4, 7, 3]
