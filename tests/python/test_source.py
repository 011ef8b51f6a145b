"""Finding the source of a function, and what conversion must leave as it was."""

import functools
import importlib.util
import pickle
import subprocess
import sys
import threading
import traceback

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.special

import tfc

X = np.array([0.5, -2.0, 1.5])
SOURCE = "def f(x):\n    if x[0] > 0:\n        x = x * 2\n    return x\n"


def imported(file):
    module = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("model", file))
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    "edited", [SOURCE.replace("* 2", "* 30"), SOURCE.replace("    return", "        return"), "def f(:"]
)
def test_a_file_that_was_edited_after_the_import_is_not_believed(tmp_path, edited):
    (file := tmp_path / "model.py").write_text(SOURCE)
    function = imported(file).f
    file.write_text(edited)
    with pytest.raises(tfc.TracerError, match="given their source"):
        tfc.jit(function)(X)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + SOURCE.encode(),
        SOURCE.replace("\n", "\r\n").replace("    ", "\t").encode(),
        f"# coding: latin-1\n# \xe9\n\f\n{SOURCE}".encode("latin-1"),
        f"from __future__ import annotations\n{SOURCE.replace('x =', 'x: Missing =')}".encode(),
    ],
)
def test_a_file_as_editors_save_it(tmp_path, data):
    (file := tmp_path / "model.py").write_bytes(data)
    assert tfc.jit(imported(file).f)(X).tolist() == (2 * X).tolist()


def test_a_command_has_its_source_too():
    program = f"import tfc\n{SOURCE}print(tfc.jit(f)(tfc.ones(1)).item())"
    assert subprocess.check_output([sys.executable, "-c", program, "more"], text=True, timeout=100) == "2.0\n"


def test_without_source_a_function_is_traced_as_it_is():
    namespace = {}
    exec(f"{SOURCE}def g(x):\n    return x + 1", namespace)
    assert tfc.jit(namespace["g"])(X).tolist() == (X + 1).tolist()
    with pytest.raises(tfc.TracerError, match="given their source"):
        tfc.jit(namespace["f"])(X)


def test_lambdas_on_one_line_are_told_apart():
    double, halve = (lambda x: 2 * x if x > 0 else x), (lambda x: x / 2 if x > 0 else x)
    assert (tfc.jit(double)(4.0), tfc.jit(halve)(4.0)) == (8, 2)


def twice(function):
    @functools.wraps(function)
    def wrapper(x, *, scale=2):
        return function(function(x)) * scale

    return wrapper


@twice
def folded(x, /, limit=1.0):
    def parts():
        yield from (x, limit)

    class Local:
        gain = 3 if limit else 4

    value, bound = parts()
    x = value
    del value
    return x - Local.gain if x > bound else x


def depth(n, x):
    return x if n == 0 else depth(n - 1, x)


def by_its_frame(x):
    scale = 2
    if scale:
        return eval("x * scale")


def test_decorators_generators_classes_and_frames():
    assert [float(tfc.jit(folded)(x)) for x in (0.5, 5.0)] == [folded(0.5), folded(5.0)]
    assert tfc.jit(lambda x: depth(600, x))(1.0) == 1
    assert tfc.jit(by_its_frame)(1.5) == 3


def test_a_traceback_shows_the_users_lines_and_names():
    def failing(x):
        for i in range(2):
            if i:
                return {}["key"]

    with pytest.raises(KeyError) as caught:
        tfc.jit(failing)(X)
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.name, last.line) == ("failing", 'return {}["key"]')


def test_numpy_is_never_patched():
    seen, before = [], dict(vars(np))

    def look():
        seen.append(type(np.zeros(2)) is np.ndarray and all(vars(np)[key] is x for key, x in before.items()))

    def filling(x):
        out = np.zeros(2)
        out[0] = x
        (thread := threading.Thread(target=look)).start()
        thread.join()
        return out

    assert tfc.jit(filling)(1.0).tolist() == [1, 0]
    look()
    assert len(seen) > 1 and all(seen)


@functools.cache
def shared_table():
    return np.zeros(3)


def test_only_arrays_that_must_hold_traced_values_are_taken_over():
    def model(x):
        plain, filled = np.arange(3.0), np.ones((2, 3)).T
        column = filled[:, 1]
        column += x
        return filled * pickle.loads(pickle.dumps(plain)).view(np.float64)[:, None], plain.tobytes() == bytes(24)

    np.testing.assert_array_equal(tfc.jit(model)(X)[0], model(X)[0])
    with pytest.raises(tfc.TracerError, match="from outside"):
        tfc.jit(lambda x: shared_table().__iadd__(x))(X)
    assert not shared_table().any()


def test_a_second_try_repeats_no_change_outside():
    calls, log, rng = np.zeros(1), [], np.random.default_rng(0)

    def model(x):
        calls[0] += 1
        log.append(rng.random())
        out = np.zeros(2)
        out[0] = x
        return out.sum()

    for run in (tfc.jit(model), tfc.grad(model), tfc.grad(model)):
        run(1.0)
    assert calls[0] == 3 and log == np.random.default_rng(0).random(3).tolist()


def test_a_view_of_a_table_sees_it_change():
    def model(x):
        table = np.zeros((2, 3))
        row = table[(x[0] > 0) * 1]
        table[1] = 5
        row[0] = x[1]
        return row, table

    for found, expected in zip(tfc.jit(model)(X), model(X)):
        np.testing.assert_array_equal(found, expected)


def with_scipy(x):
    matrix = scipy.linalg.block_diag(np.outer(x, x) + np.eye(3), [[2.0]])
    solved = scipy.linalg.cho_solve(scipy.linalg.cho_factor(matrix), np.r_[x, 1])
    spectrum = scipy.fft.dct(solved, n=scipy.fft.next_fast_len(len(x) + 4), norm="ortho")
    return scipy.special.logsumexp(scipy.special.gammaln(2 + spectrum)) + scipy.special.polygamma(1, 3 + x).sum()


@pytest.mark.parametrize("transform", [lambda f: f, tfc.jit])
def test_scipys_own_names(transform):
    value, gradient = transform(tfc.value_and_grad(with_scipy))(X)
    estimate = [(with_scipy(X + step) - with_scipy(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(value, with_scipy(X), 1e-13)
    np.testing.assert_allclose(gradient, estimate, 1e-6)
    np.testing.assert_allclose(tfc.jit(scipy.linalg.expm)(np.diag(X)), np.diag(np.exp(X)), 1e-14)


def test_a_function_of_scipys_that_tfc_lacks():
    with pytest.raises(tfc.UnsupportedError, match=r"scipy\.linalg\.schur") as caught:
        tfc.jit(lambda a: scipy.linalg.schur(a))(np.eye(2))
    assert caught.value.where.file == __file__
    assert tfc.jit(lambda x: x * scipy.linalg.schur(np.eye(2))[0][0, 0])(2.0) == 2
