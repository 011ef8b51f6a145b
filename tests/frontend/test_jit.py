"""`tfc.jit`: arguments, signatures, dynamic sizes, static arguments, and the ownership of memory."""

import collections
import dataclasses
import enum
import functools
import itertools
import os
import pickle
import re
import subprocess
import sys
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tfc

Point = collections.namedtuple("Point", "x y")
V = np.array([1.0, 2.0, 3.0])


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: object
    bias: object = None


@dataclasses.dataclass
class Config:
    scale: object


@tfc.jit(signature="f64[n]")
def doubled(x):
    return 2 * x


def squares(x):
    return tfc.sum(x * x)


def test_pytrees_go_in_and_come_out():
    f = tfc.jit(lambda t: {"z": Layer(t["p"].x + t["p"].y), "a": [Point(t["l"][0].weight * 2, 1), None, ()]})
    result = f({"p": Point(V, 1.0), "l": [Layer(V), None]})
    assert list(result) == ["z", "a"]
    assert result["z"].weight.tolist() == [2, 3, 4] and result["z"].bias is None
    point, *rest = result["a"]
    assert (point.x.tolist(), point.y.item(), rest) == ([2, 4, 6], 1, [None, ()])


def test_a_function_sees_dicts_and_keywords_in_the_order_of_each_call():
    first = tfc.jit(lambda d: next(iter(d.values())))
    assert [first(d).item() for d in ({"a": 1.0, "b": 2.0}, {"b": 2.0, "a": 1.0})] == [1, 2]
    assert tfc.jit(lambda **d: next(iter(d.values())))(self=2.0, a=1.0).item() == 2


def test_functions_without_arguments_or_results():
    assert tfc.jit(lambda: tfc.arange(3))().tolist() == [0, 1, 2]
    assert tfc.jit(lambda x: None)(V) is None


def test_keywords_and_defaults():
    @tfc.jit
    def f(x, a=2.0, b=3.0, *, mode="sum", c=0.0):
        return x * a + b + c if mode == "sum" else x

    assert f(1.0).item() == f(x=1.0).item() == 5
    assert f(1.0, 4.0).item() == f(a=4.0, x=1.0).item() == 7
    assert f(1.0, c=10.0, b=5.0).item() == 17
    assert f.compile_count == 3


def test_a_decorator_may_change_the_parameters():
    def inner(x, y, scale):
        return (x - y) * scale

    @functools.wraps(inner)
    def outer(y, x):
        return inner(x, y, 2.0)

    assert tfc.jit(outer)(x=5.0, y=1.0).item() == 8


def test_methods_partials_and_callable_objects():
    @dataclasses.dataclass
    class Model:
        w: object

        @tfc.jit
        def method(self, x):
            return self.w * x

        def __call__(self, x):
            return self.w * x

    for f in (Model(2.0).method, tfc.jit(Model(2.0)), tfc.jit(functools.partial(tfc.multiply, 2.0))):
        assert f(V).tolist() == [2, 4, 6]


def test_signatures_of_every_form():
    signature = ("f64[n, 3]", "c128[2*n + 1]", "i64[]", "[n]", None, {"w": "f64[n]", "b": (None, "f64[]")}, "f32[]")

    @tfc.jit(signature=signature)
    def f(a, z, k, v, free, tree, default=0.5):
        return a.sum() + z.sum() + k + v.sum() + free.sum() + tree["w"].sum() + sum(tree["b"]) + default

    def call(n, dtype=np.int8, z=None):
        z = np.full(2 * n + 1 if z is None else z, 1j)
        return complex(f(np.ones((n, 3)), z, 7, np.ones(n, dtype), V, {"b": (1.0, 2), "w": [1.0] * n}))

    for n in (2, 0, 5):
        assert call(n) == 5 * n + 16.5 + (2 * n + 1) * 1j
    assert f.compile_count == 1
    assert call(1, np.float32) == 21.5 + 3j
    assert f.compile_count == 2
    with pytest.raises(tfc.ShapeError, match=r"z is c128\[4\], declared c128\[2\*n \+ 1\]"):
        call(2, z=4)


def test_a_signature_skips_static_arguments():
    f = tfc.jit(lambda k, x, name="a", y=1.0: x * k + y, signature=("f64[n]", "f64[]"), static_argnames=("k", "name"))
    assert f(2, V).tolist() == [3, 5, 7]
    assert f(y=0.0, x=V[:1], k=2).tolist() == [2]
    assert f.compile_count == 1


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("dynamic", "counts"), [("auto", [1, 1, 2, 2, 2, 3, 3]), (True, [1] * 7), (False, [1, 1, 2, 3, 4, 5, 5])]
)
def test_dynamic_modes_differ_only_in_compiles(dynamic, counts):
    f = tfc.jit(lambda x: x.sum(0) + x.shape[0], dynamic=dynamic)
    for shape, count in zip([(2, 3), (2, 3), (4, 3), (1, 3), (0, 3), (4, 5), (2, 3)], counts, strict=True):
        assert_array_equal(np.asarray(f(np.ones(shape))), np.full(shape[1], 2.0 * shape[0]), strict=True)
        assert f.compile_count == count


def test_python_numbers_are_weak_run_time_values():
    def step(x, rate, count, phase):
        return x - rate * x, x * (rate * 2), x.astype(np.int8) + count, x * phase, x * (count / 2), rate + count

    f, x = tfc.jit(step), V.astype(np.float32)
    for numbers in [(0.5, 3, 1j), (0.25, -4, 2 + 1j)]:
        for found, expected in zip(f(x, *numbers), step(x, *numbers), strict=True):
            assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)
    assert f.compile_count == 1
    with pytest.raises(OverflowError):
        f(x, 0.5, 300, 1j)
    assert f(x, np.float64(0.5), 3, 1j)[0].dtype == np.float64


@pytest.mark.slow
def test_static_arguments_are_keyed_by_type_and_bits():
    f = tfc.jit(lambda t, c: t * c[0], static_argnums=1)
    assert [f(np.int32(3), (c,)).dtype for c in (1, 1.0, 1)] == [np.int32, np.float64, np.int32]
    assert [np.signbit(f(np.int32(3), (c,)).item()) for c in (0.0, -0.0)] == [False, True]
    assert all(np.isnan(f(np.int32(3), (float("nan"),)).item()) for _ in range(2))
    assert f.compile_count == 5


@pytest.mark.parametrize("make", [Config, lambda scale: types.SimpleNamespace(scale=scale)])
def test_a_static_argument_changed_in_place_is_seen(make):
    f, config = tfc.jit(lambda t, cfg: t * cfg.scale[0], static_argnames="cfg"), make(np.array([3.0]))
    assert f(2.0, config).item() == 6
    config.scale[0] = 5
    assert f(2.0, cfg=config).item() == 10


def test_equal_static_arguments_share_a_trace():
    traces, mode = [], enum.Enum("Mode", "A B")
    f = tfc.jit(lambda x, s: traces.append(s) or x, static_argnums=-1)
    for _ in range(2):
        values = [
            None,
            "a",
            mode.A,
            mode.B,
            {"a": [1]},
            tfc.sin,
            np.sum,
            np.float32,
            doubled,
            tfc.grad(squares),
            True,
            1,
        ]
        for value in values:
            f.lower(1.0, value)
    assert len(traces) == len(values)


@pytest.mark.parametrize("value", [object(), (1, [object()]), np.random.default_rng(0), np.array([None])])
def test_a_static_argument_that_cannot_be_keyed_is_refused(value):
    with pytest.raises(tfc.DTypeError, match="cannot be a static argument"):
        tfc.jit(lambda x, s: x, static_argnums=1)(1.0, value)


def test_lowering_shows_each_stage_and_compiles_nothing():
    f = tfc.jit(tfc.grad(squares), signature="f64[n]")
    text = f.lower(V).text
    assert "tfc.vjp" in text("tfc") and "func.func @squares(" in text("tfc")
    assert "tfc.vjp" not in text("ad") and "tfc.add" in text("ad")
    assert set(re.findall(r'^\s*(?:%\S+ = )?"?(\w+)\.\w+', text("stablehlo"), re.M)) == {"func", "stablehlo"}
    assert "executable" in text("iree")
    assert "test_jit.py" in text("ad", locations=True)
    assert f.compile_count == 0
    with pytest.raises(tfc.ArgumentError, match="stablehlo"):
        text("llvm")


def test_pickling():
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    f = tfc.jit(tfc.value_and_grad(squares), signature="f64[n]")
    value, gradient = f(V)
    copy, gradient = pickle.loads(pickle.dumps((f, gradient)))
    assert copy(V)[0].item() == value.item() == 14 and gradient.tolist() == [2, 4, 6]
    with pytest.raises(tfc.DTypeError):
        copy(V.astype(np.float32))


def test_a_nested_jit_is_inlined_and_its_signature_is_still_checked():
    inner = tfc.jit(lambda x, y: x + y, signature=("f64[n]", "f64[n]"))
    outer = tfc.jit(lambda a, b: inner(a[1:], b) * inner(V, V).sum(), signature=("f64[m]", "f64[n]"))
    assert outer(V, V[:2]).tolist() == [36, 60]
    with pytest.raises(tfc.ShapeError, match="break the signature"):
        outer(V, V)
    assert (outer.compile_count, inner.compile_count) == (1, 0)


def test_a_large_closed_over_array_is_read_at_each_call():
    table = np.arange(100_000.0)
    f = tfc.jit(lambda x: (table * x).sum() + table[:3].sum())
    assert f(2.0).item() == 2 * table.sum() + 3
    table[-1] = 0
    assert f(1.0).item() == table.sum() + 3 and f.compile_count == 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_own_their_memory_and_arguments_are_left_alone(dynamic):
    @tfc.jit(dynamic=dynamic)
    def f(x):
        y = x + 1
        return x, x, x.reshape(-1), x[1:], y, y, y.reshape(-1), x.T, tfc.cumsum(x, 0), tfc.sort(-x)

    x = np.arange(4096.0).reshape(64, 64)
    results = [np.asarray(result) for result in f(x)]
    assert_array_equal(x.ravel(), np.arange(4096.0))
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([x, *results], 2))
    copies = [result.copy() for result in results]
    x[:] = -1
    f(x)
    for result, copy in zip(results, copies):
        assert_array_equal(result, copy)


def test_numpy_inputs_of_any_layout():
    x = np.arange(12.0).reshape(3, 4)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(3, 4)
    layouts = [x.T, x[::-1, ::2], x[1:], x.astype(">f8"), unaligned, np.broadcast_to(x[0], (3, 4)), x[:0], x[:, :0]]
    layouts += [np.frombuffer(x.tobytes()).reshape(4, 3), x.ravel()[1:7].reshape(2, 3), tfc.asarray(x).T]
    f = tfc.jit(lambda x: x + 1, signature="f64[n, m]")
    for layout in layouts:
        assert_array_equal(np.asarray(f(layout)), np.asarray(layout) + 1, strict=True)
    assert f.compile_count == 1


def test_dlpack_objects_are_arguments():
    foreign = type("Foreign", (), {"__dlpack__": V.__dlpack__, "__dlpack_device__": V.__dlpack_device__})()
    assert doubled(foreign).tolist() == [2, 4, 6]


def test_one_compiled_gradient_serves_fifty_sizes():
    f = tfc.jit(tfc.value_and_grad(lambda w, x: tfc.sum(tfc.tanh(x @ w) ** 2)), signature=("f64[d]", "f64[n, d]"))
    random = np.random.default_rng(0)
    for n, d in itertools.product([0, 1, 2, 3, 7, 8, 9, 33, 100, 1000], [0, 1, 2, 17, 64]):
        w, x = random.normal(size=d) / 8, random.normal(size=(n, d))
        value, gradient = f(w, x)
        t = np.tanh(x @ w)
        assert_allclose(float(value), t @ t, rtol=1e-12)
        assert_allclose(np.asarray(gradient), x.T @ (2 * t * (1 - t * t)), rtol=1e-11, atol=1e-12, strict=True)
    assert f.compile_count == 1


@pytest.mark.slow
@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads through /proc")
def test_the_number_of_threads_is_a_setting():
    script = (
        "import os, numpy as np, tfc\n"
        "x = np.ones((500, 500))\n"
        "assert tfc.jit(tfc.matmul)(x, x)[0, 0] == 500\n"
        "print(len(os.listdir('/proc/self/task')))"
    )

    def run(setting):
        environment = os.environ | {"TFC_NUM_THREADS": setting}
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)

    assert int(run("5").stdout) - int(run("1").stdout) >= 4
    assert "ArgumentError: TFC_NUM_THREADS is 'many'" in run("many").stderr
