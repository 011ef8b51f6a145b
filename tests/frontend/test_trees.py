"""`tfc.tree`, and classes that users register as containers."""

import collections
import dataclasses

import numpy as np
import pytest

import tfc

Pair = collections.namedtuple("Pair", "first second")


class Layer:
    """It checks its arrays, so nothing may be built with stand-ins for them."""

    def __init__(self, weights, bias, power=1):
        assert weights.ndim >= 1
        self.weights, self.bias, self.power, self.notes = weights, bias, power, []

    def total(self):
        return (self.weights**self.power).sum() + self.bias


tfc.register_pytree_node(
    Layer,
    lambda x: ((x.weights, {"bias": x.bias}), x.power),
    lambda power, parts: Layer(parts[0], parts[1]["bias"], power),
)


class Box:
    __slots__ = ("content", "label")

    def __init__(self, content, label=None):
        self.content, self.label = content, label


tfc.register_pytree_node(Box, lambda x: ([x.content], x.label), lambda label, parts: Box(*parts, label))


def layer(power=2, size=3):
    return Layer(np.arange(1.0, size + 1), np.float64(0.5), power)


def test_the_functions_agree_with_those_of_jax():
    jax = pytest.importorskip("jax")
    tree = {"b": [1, (2, None)], "a": Pair(3, {"z": 4, "y": 5}), "c": collections.OrderedDict(q=6, p=7)}
    other = dict(reversed(jax.tree.map(lambda x: [x, x], tree).items()))
    assert tfc.tree.leaves(tree) == jax.tree.leaves(tree)
    assert tfc.tree.map(lambda x, y: x * sum(y), tree, other) == jax.tree.map(lambda x, y: x * sum(y), tree, other)
    for is_leaf in (lambda x: x is None, lambda x: isinstance(x, tuple)):
        assert tfc.tree.map(repr, tree, is_leaf=is_leaf) == jax.tree.map(repr, tree, is_leaf=is_leaf)
    leaves, structure = tfc.tree.flatten(tree)
    assert structure == tfc.tree.structure(dict(reversed(tree.items())))
    assert list(tfc.tree.unflatten(structure, iter(leaves)).items()) == list(tree.items())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tfc.tree.map(max, [1, 2], [1]), tfc.ShapeError, r"\[\*, \*\] and as \[\*\]"),
        (lambda: tfc.tree.map(max, layer(2), layer(3)), tfc.ShapeError, r"Layer\(\*, {'bias': \*}; 3\)"),
        (lambda: tfc.tree.map([1], abs), tfc.DTypeError, "function first"),
        (lambda: tfc.tree.unflatten([1], tfc.tree.structure([1])), tfc.DTypeError, "structure first"),
        (lambda: tfc.tree.unflatten(tfc.tree.structure([1]), [1, 2]), tfc.ShapeError, "1 leaves, and 2"),
        (lambda: tfc.register_pytree_node(layer(), abs, abs), tfc.DTypeError, "takes a class"),
        (lambda: tfc.register_pytree_node(Layer, None, abs), tfc.DTypeError, "two functions"),
        (lambda: tfc.register_pytree_node(dict, abs, abs), tfc.ArgumentError, "knows it already"),
        (lambda: tfc.register_pytree_node(np.ndarray, abs, abs), tfc.ArgumentError, "knows it already"),
    ],
)
def test_bad_input_is_explained(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("given", [[1.0], (np.ones(2), None), ({"a": 1.0}, None), None])
def test_a_flatten_function_must_give_a_pair(given):
    cls = type("Odd", (), {})
    tfc.register_pytree_node(cls, lambda _: given, lambda *_: cls())
    with pytest.raises(tfc.DTypeError, match="flatten function of Odd"):
        tfc.tree.leaves(cls())


@pytest.mark.parametrize("decorate", [lambda cls: cls, dataclasses.dataclass])
def test_a_class_may_be_registered_after_it_was_seen_and_again(decorate):
    @decorate
    class Point:
        x: float
        y: float

        def __init__(self, x, y):
            self.x, self.y = x, y

    point = Point(1.0, 2.0)
    tfc.tree.leaves(point)
    tfc.register_pytree_node(Point, lambda p: ([p.x], p.y), lambda y, parts: Point(*parts, y))
    leaves, first = tfc.tree.flatten(point)
    tfc.register_pytree_node(Point, lambda p: ([p.y], p.x), lambda x, parts: Point(x, *parts))
    assert (leaves, tfc.tree.leaves(point)) == ([1.0], [2.0])
    assert vars(tfc.tree.unflatten(first, [5.0])) == {"x": 5.0, "y": 2.0}
    assert vars(tfc.grad(lambda p: p.x * p.y**2)(point)) == {"x": 1.0, "y": 4.0}


def test_the_static_part_is_in_the_key_of_a_trace():
    class Options:
        factor = 2.0

    options, traces = Options(), []

    @tfc.jit
    def scale(box):
        traces.append(box.label)
        return Box(box.content * getattr(box.label, "factor", 2.0), box.label)

    for label in (1, 1.0, True, ["a"], ["a"], ["b"], options, options):
        result = scale(Box(np.ones(2), label))
        assert type(result.label) is type(label) and result.label == label
    assert len(traces) == 6
    scale(Box(np.ones(2), ["a"])).label.append("b")
    assert scale(Box(np.ones(2), ["a"])).label == ["a"]
    options.factor = 3.0
    assert scale(Box(np.ones(2), options)).content.tolist() == [3, 3]


def test_a_size_in_a_static_part_is_an_integer():
    measured = tfc.jit(lambda x: Box(x, x.shape), dynamic=True)
    assert [repr(measured(np.ones(n)).label) for n in (2, 3)] == ["(2,)", "(3,)"]
    with pytest.raises(tfc.TracerError):
        tfc.jit(lambda x: Box(x, x.sum()))(np.ones(2))


def test_derivatives_and_batches_are_of_the_class():
    gradient = tfc.jit(tfc.grad(Layer.total))
    for found in (gradient(layer()), tfc.grad(Layer.total)(layer())):
        assert (found.weights.tolist(), found.bias, found.power) == ([2, 4, 6], 1, 2)
    assert tfc.jvp(Layer.total, (layer(),), (layer(),))[1] == 28.5
    batch = Layer(np.arange(6.0).reshape(2, 3), np.array([0.0, 1.0]), 2)
    assert tfc.vmap(Layer.total)(batch).tolist() == [5, 51]
    assert tfc.vmap(lambda box: Box(box.content.sum()), (Box(1),))(Box(batch.weights)).content.tolist() == [3, 5, 7]


def test_it_is_a_static_argument_and_an_auxiliary_result():
    scaled = tfc.jit(lambda x, by: x * by.total(), static_argnums=1)
    assert [scaled(1.0, by) for by in (layer(1), layer(1), layer(2), layer(1, size=2))] == [6.5, 6.5, 14.5, 3.5]
    assert tfc.grad(lambda x: (x, layer()), has_aux=True)(1.0)[1].total() == 14.5
    with pytest.raises(tfc.NonScalarGradError, match=r"returns Layer\(f64\[3\]"):
        tfc.grad(lambda x: x)(layer())


def test_a_signature_nests_as_the_class_does():
    total = tfc.jit(lambda box: box.content.sum(), signature=(Box("f64[n]"),))
    assert [total(Box(np.ones(n))) for n in (2, 5)] == [2, 5]
    assert total.compile_count == 1
    with pytest.raises(tfc.SignatureError):
        total(Box(np.ones(2), "another"))


def test_loops_and_branches_carry_it():
    def doubled(x):
        return Layer(2 * x.weights, x.bias + 1, x.power)

    def pythons(x, steps):
        for _ in range(steps):
            x = doubled(x)
        while x.bias < 5:
            x = doubled(x)
        if x.weights[0] > 40:
            x = doubled(x)
        return x

    def explicit(x, steps):
        x = tfc.fori_loop(0, steps, lambda _, x: doubled(x), x)
        x = tfc.while_loop(lambda x: x.bias < 5, doubled, x)
        return tfc.cond(x.weights[0] > 40, doubled, lambda x: x, x)

    for compiled in (tfc.jit(pythons), tfc.jit(explicit)):
        for steps in (0, 7):
            found, expected = compiled(layer(), np.array(steps)), pythons(layer(), steps)
            assert (found.weights.tolist(), found.bias, found.power) == (expected.weights.tolist(), expected.bias, 2)
        assert compiled.compile_count == 1


def test_traced_values_cannot_choose_a_static_part():
    def choose(x):
        return Box(x, "up") if x.sum() > 0 else Box(x, "down")

    with pytest.raises(tfc.TracerError, match="'up' or 'down'"):
        tfc.jit(choose)(np.ones(2))
    with pytest.raises(tfc.ShapeError, match=r"Box\(\*; 'down'\) and Box\(\*; 'up'\)"):
        tfc.jit(lambda x: tfc.cond(x[0] > 0, lambda: Box(x, "up"), lambda: Box(x, "down")))(np.ones(2))


@pytest.mark.parametrize("wrap", [tfc.jit, lambda f: tfc.jit(lambda x: tfc.jit(f)(x))])
def test_changes_reach_the_callers_instance(wrap):
    def step(x):
        x.weights *= 2
        x.bias = x.bias + 1
        x.power += 1

    given, compiled = layer(), wrap(step)
    weights, given.notes = given.weights, ["kept"]
    compiled(given)
    compiled(given)
    assert given.weights is weights
    assert (weights.tolist(), given.bias, given.power, given.notes) == ([4, 8, 12], 2.5, 4, ["kept"])


def test_children_that_flatten_computes_are_no_change():
    class Halved:
        def __init__(self, value):
            self.value = value

    tfc.register_pytree_node(Halved, lambda x: ([x.value / 2], None), lambda _, parts: Halved(parts[0] * 2))
    given = Halved(value := np.ones(2))
    assert tfc.jit(lambda x: x.value.sum())(given) == 2
    assert tfc.value_and_grad(lambda x: x.value.sum())(given)[0] == 2
    assert given.value is value
