"""Random index expressions against NumPy, and random dimension numbers against `jax.lax`, with their derivatives."""

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.sampling import THOROUGH
from support.targets import TARGETS

import tfc
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES

COMBINES = ("set", "add", "multiply", "min", "max")
UFUNCS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}
each_target = pytest.mark.parametrize("target", TARGETS)


def seeded(examples, **options):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), **options
    )


def examples_of(strategy, count):
    """Drawn ahead, so that many go into one compile."""
    drawn = []
    seeded(4 * count, phases=[Phase.generate])(given(strategy)(lambda example: drawn.append(example)))()
    return drawn[::4]


def values(shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape)


def inner(xs, ys):
    return sum(np.vdot(x, y) for x, y in zip(map(np.asarray, xs), map(np.asarray, ys), strict=True))


class Example:
    """`function(*floats, *integers)` in tfc, and `oracle` of the same arguments elsewhere."""

    def __init__(self, description, function, oracle, floats, integers):
        self.description, self.function, self.oracle = description, function, oracle
        self.floats, self.integers = floats, integers
        self.expected = np.asarray(oracle(*floats, *integers))
        self.seeds = [values(x.shape, 7 + i) - 1 for i, x in enumerate(floats)], values(self.expected.shape, 5) - 1

    def __repr__(self):
        return self.description

    @property
    def arguments(self):
        return self.floats, self.integers, *self.seeds

    def with_derivatives(self, floats, integers, tangents, cotangent):
        def f(*xs):
            return self.function(*xs, *integers)

        return *tfc.jvp(f, floats, tangents), tfc.vjp(f, *floats)[1](cotangent)

    def check(self, value, tangent, cotangents):
        tangents, cotangent = self.seeds
        assert value.shape == self.expected.shape, self
        np.testing.assert_allclose(value, self.expected, rtol=1e-13, err_msg=self.description)
        ahead, behind = (
            self.oracle(*(x + h * t for x, t in zip(self.floats, tangents)), *self.integers) for h in (1e-7, -1e-7)
        )
        scale = 1 + np.abs(self.expected).max(initial=0)
        np.testing.assert_allclose(tangent, (ahead - behind) / 2e-7, atol=1e-6 * scale, err_msg=self.description)
        assert inner([tangent], [cotangent]) == pytest.approx(inner(tangents, cotangents), abs=1e-11 * scale), self


@st.composite
def keys(draw, shape):
    """A key with arrays in it, whose indices are in range."""
    common = draw(arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3))
    items, axis = [], 0
    while axis < len(shape):
        size, kind = shape[axis], draw(st.sampled_from(["slice", "array", "array", "integer", "mask", "new"]))
        if kind == "new":
            items.append(None)
            continue
        if kind == "mask" and not any(isinstance(item, np.ndarray) for item in items):
            covered = shape[axis : axis + draw(st.integers(1, 2))]
            items.append(draw(arrays.arrays(bool, covered, fill=st.nothing())))
            common, axis = (), axis + len(covered)
            continue
        if kind in ("slice", "mask") or not size:
            items.append(draw(st.slices(size + 1)))
        elif kind == "integer":
            items.append(draw(st.integers(-size, size - 1)))
        else:
            own = tuple(draw(st.sampled_from([side, side, 1])) for side in common[draw(st.integers(0, len(common))) :])
            items.append(draw(arrays.arrays(np.int64, own, elements=st.integers(-size, size - 1), fill=st.nothing())))
        axis += 1
    if any(isinstance(item, np.ndarray) and item.dtype == bool for item in items):
        items = [
            item.flat[:1] if isinstance(item, np.ndarray) and item.dtype != bool and item.ndim else item
            for item in items
        ]
        items = [
            slice(None) if isinstance(item, np.ndarray) and item.dtype != bool and not item.size else item
            for item in items
        ]
    if draw(st.booleans()):
        start = draw(st.integers(0, len(items)))
        is_replaced = start < len(items) and isinstance(items[start], slice)
        items[start : start + is_replaced] = [...]
    return items


@st.composite
def index_examples(draw):
    shape = draw(arrays.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4) | st.just((0, 2)))
    items, combine = draw(keys(shape)), draw(st.sampled_from(["get", "get", *COMBINES]))

    def key(indices):
        remaining = iter(indices)
        return tuple(next(remaining) if isinstance(item, np.ndarray) else item for item in items)

    x, indices = values(shape), [item for item in items if isinstance(item, np.ndarray)]
    description = f"{combine} at {items} of {shape}"
    if combine == "get":
        return Example(description, lambda x, *i: x[key(i)], lambda x, *i: x[key(i)], [x], indices)

    def oracle(x, updates, *indices):
        flat, places = x.flatten(), np.arange(x.size).reshape(x.shape)[key(indices)]
        for place, update in zip(np.ravel(places), np.ravel(updates)):
            flat[place] = update if combine == "set" else UFUNCS[combine](flat[place], update)
        return flat.reshape(x.shape)

    floats = [x, values(np.shape(x[key(indices)]), 1)]
    return Example(description, lambda x, u, *i: getattr(x.at[key(i)], combine)(u), oracle, floats, indices)


@st.composite
def window_examples(draw):
    shape = draw(arrays.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=4))
    roles = [draw(st.sampled_from(["window", "window", "dropped", "batch"])) for _ in shape]
    dropped, batch, spanned = ([a for a, role in enumerate(roles) if role == r] for r in ("dropped", "batch", "window"))
    starts = [axis for axis in draw(st.permutations(dropped + spanned)) if draw(st.integers(0, 3))]
    sizes = [
        draw(st.integers(0, size) | st.integers(1, size)) if axis in spanned else 1 for axis, size in enumerate(shape)
    ]
    free = [("free", side) for side in draw(arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=4))]
    has_vectors = len(starts) != 1 or draw(st.booleans())
    layout = draw(
        st.permutations(free + [(axis, shape[axis]) for axis in batch] + [("vector", len(starts))] * has_vectors)
    )
    names = [name for name, _ in layout]
    indices = draw(
        arrays.arrays(np.int64, [side for _, side in layout], elements=st.integers(-2, 5), fill=st.nothing())
    )
    rank = len(spanned) + len(layout) - has_vectors
    window_axes = sorted(draw(st.permutations(range(rank)))[: len(spanned)])
    vector_axis = names.index("vector") if has_vectors else len(names)
    partners = [names.index(axis) for axis in batch]
    numbers = (window_axes, dropped, starts, vector_axis, batch, partners)
    # JAX keeps the index vectors on the last axis.
    for_jax = tuple(map(tuple, (window_axes, dropped, starts, batch, [a - (a > vector_axis) for a in partners])))

    def with_jax(function, x, indices, *rest, **options):
        vectors = np.moveaxis(indices, vector_axis, -1) if has_vectors else indices[..., None]
        with jax.enable_x64(True):
            return np.asarray(function(x, vectors, *rest, **options))

    def gathered(x, indices):
        return with_jax(jax.lax.gather, x, indices, jax.lax.GatherDimensionNumbers(*for_jax), sizes, mode="clip")

    x, combine = values(shape), draw(st.sampled_from(["gather", "gather", *COMBINES]))
    description = f"{combine} of {shape} at {indices.tolist()} with {numbers}, {sizes}"
    if combine == "gather":
        named = dict(zip(GATHER_NAMES, numbers))
        return Example(description, lambda x, i: tfc.gather(x, i, **named, slice_sizes=sizes), gathered, [x], [indices])
    scatter = getattr(jax.lax, {"set": "scatter", "multiply": "scatter_mul"}.get(combine, f"scatter_{combine}"))

    def scattered(x, updates, indices):
        if starts:
            return with_jax(scatter, x, indices, updates, jax.lax.ScatterDimensionNumbers(*for_jax), mode="drop")
        # XLA loses updates whose index vectors are empty. So it gets one more axis, of size 1, which they all index.
        zeros = np.zeros([1 if name == "vector" else side for name, side in layout], np.int64)
        numbers = jax.lax.ScatterDimensionNumbers(for_jax[0], (*dropped, x.ndim), (x.ndim,), *for_jax[3:])
        return with_jax(scatter, x[..., None], zeros, updates, numbers, mode="drop")[..., 0]

    named, floats = dict(zip(SCATTER_NAMES, numbers)), [x, values(gathered(x, indices).shape, 1)]
    return Example(
        description, lambda x, u, i: tfc.scatter(x, i, u, **named, combine=combine), scattered, floats, [indices]
    )


def check_eagerly(example):
    example.check(*example.with_derivatives(*example.arguments))
    tfc.check_grads(
        lambda *xs: example.function(*map(tfc.asarray, xs), *example.integers),
        example.floats,
        order=2,
        eps=1e-7,
        atol=1e-4,
    )


@pytest.mark.slow
@seeded(100 if THOROUGH else 40)
@given(index_examples())
def test_index_expressions(example):
    check_eagerly(example)


@pytest.mark.slow
@seeded(80 if THOROUGH else 30)
@given(window_examples())
def test_dimension_numbers(example):
    check_eagerly(example)


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "compiled"])
def test_updates_with_empty_index_vectors_all_land_at_the_start(wrap):
    named = dict(zip(SCATTER_NAMES, ([1], [], [], 1, [], [])))
    add = wrap(lambda x, updates: tfc.scatter(x, np.zeros((2, 0), int), updates, **named, combine="add"))
    assert add(np.array([1.0, 5.0]), np.array([[10.0], [100.0]])).tolist() == [111, 5]


@pytest.mark.slow
@each_target
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("strategy", [index_examples, window_examples])
def test_compiled(strategy, dynamic, target):
    examples = examples_of(strategy(), 24)[dynamic :: 6 if target == "vulkan" else 2]  # lavapipe compiles slowly.
    compiled = tfc.jit(
        lambda calls: [e.with_derivatives(*call) for e, call in zip(examples, calls)], dynamic=dynamic, target=target
    )
    for example, results in zip(examples, compiled([example.arguments for example in examples]), strict=True):
        example.check(*results)


@pytest.mark.sampled(2)
@each_target
def test_four_index_arrays_whose_sizes_may_broadcast(target):
    x, rows = values((3, 4, 2, 4)), np.array([[0, 1], [1, 0], [-1, 1]])
    key = rows, rows[::-1], rows[:1], rows[0]
    assert tfc.jit(lambda x, key: x[key], dynamic=True, target=target)(x, key).tolist() == x[key].tolist()


@pytest.mark.parametrize("target", [None, *TARGETS])
def test_a_product_that_is_not_finite_spoils_no_other_derivative(target):
    def derivatives(x, rows, u):
        def product(u):
            return tfc.asarray(x).at[rows].multiply(u, mode="drop")

        return tfc.grad(lambda u: product(u).sum())(u), tfc.jvp(product, (u,), (tfc.ones_like(u),))[1][1:]

    run = tfc.jit(derivatives, target=target) if target else derivatives
    x, rows = np.array([1, 2, np.inf]), np.array([9, 0, 1, 0, 9, 1, 9, 1])
    gradient, tangent = run(x, rows, np.array([np.nan, np.inf, 3, 2, 1e300, 4, 1e300, 5]))
    assert gradient.tolist() == [0, 2, 40, np.inf, 0, 30, 0, 24]
    assert tangent.tolist() == [94, 0]


@pytest.mark.parametrize(
    ("dtype", "combine", "update"), [("u1", "max", -1), ("u1", "min", 256), ("i4", "min", 2**40), ("u8", "max", -1)]
)
def test_a_wider_integer_that_loses_a_comparison_changes_nothing(dtype, combine, update):
    x = tfc.asarray(np.array([5, 7], dtype))
    assert getattr(x.at[[0]], combine)(np.array([update])).tolist() == [5, 7]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x.take_rows([True, False]), IndexError, "not the mask"),
        (lambda x: tfc.take_along_axis(x, x > 0, 1), IndexError, "not the mask"),
        (lambda x: tfc.searchsorted(x[0], 1.0, sorter=[0, 1]), tfc.ShapeError, "sorter must be as long"),
        (lambda x: tfc.bincount([0, 1], x), tfc.ShapeError, "one weight for each"),
    ],
)
def test_what_could_be_misread_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(tfc.ones((2, 3)))


def test_check_grads_passes_arrays_that_can_be_updated():
    tfc.check_grads(lambda x: x.at[[0, 0]].multiply(x[1:]), (np.array([2.0, 3, 0]),), order=2)
