"""Time to the first result: imports, compiles, the disk cache, changing sizes, and calls that do almost nothing."""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import torch

import tfc
from benchmarks.harness import timed
from benchmarks.loops import fastest, print_pair
from tfc.codegen.toolchain import cache
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

SIZES = range(200)
EXAMPLES = Path(__file__).parent.parent / "examples"


def _seconds_in_new_process(timed_code, setup=""):
    code = f"import time\n{setup}\nstart = time.perf_counter()\n{timed_code}\nprint(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=EXAMPLES))


def _report_imports():
    rounds = [[_seconds_in_new_process(f"import {name}") for name in ("tfc", "jax")] for _ in range(5)]
    print_pair("`import tfc` and `import jax`", *np.min(rounds, axis=0), "s")


def _report_cache():
    small = "tfc.jit(tfc.grad(lambda w, x: tfc.tanh(x @ w).sum()))(np.ones((9, 9)), np.ones((50, 9)))"
    for name, setup, call in [
        ("a small gradient", "import numpy as np, tfc", small),
        ("the Ising example", "import ising, tfc", "ising.thermodynamics(0.2, 1e-3)"),
    ]:
        cache.clear()
        cold, *cached = (_seconds_in_new_process(call, setup) for _ in range(3))
        print_pair(f"first result of {name} in a new process, from the cache and cold", min(cached), cold, "s")


def _loss(xp, w, x):
    return xp.sum(xp.tanh(x @ w) ** 2)


def _by_torch(w, x):
    leaf = torch.from_numpy(w).requires_grad_()
    value = _loss(torch, leaf, torch.from_numpy(x))
    return value.detach(), *torch.autograd.grad(value, leaf)


def _report_sizes():
    random = np.random.default_rng(0)
    calls = [(random.normal(size=(16, 8)), random.normal(size=(n, 16))) for n in SIZES]
    ours = tfc.jit(tfc.value_and_grad(partial(_loss, tfc)), signature=("f64[d, h]", "f64[n, d]"))
    steps = {"jax.jit": jax.jit(jax.value_and_grad(partial(_loss, jax.numpy))), "PyTorch": _by_torch}

    def run(step):
        return timed(lambda: [np.asarray(part) for call in calls for part in step(*call)])

    seconds, expected = run(ours)
    for name, step in steps.items():
        theirs, results = run(step)
        for found, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
        print_pair(f"{len(SIZES)} calls with different sizes, with compiles, tfc and {name}", seconds, theirs, "s")


def _axpy(a, b):
    return a * b + a


def _waited_for(call):
    result = call()
    (result[0] if type(result) is tuple else result).block_until_ready()


def _report_tiny_calls():
    x, m, symbolic = np.ones(4), np.ones((16, 16)), tfc.jit(_axpy, signature=("f64[n]", "f64[n]"))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "axpy.vmfb")).write_bytes(seal(*export({"axpy": symbolic}, symbolic.target).binary()))
        loaded = tfc.load(path).axpy
    for name, formula, ours, args, kwargs in [
        ("`a * b + a` on 4 values", _axpy, None, (x, x), {}),
        ("the same with a keyword", _axpy, None, (x,), {"b": x}),
        ("the same with a Python number", _axpy, None, (x, 2), {}),
        ("the same with symbolic sizes", _axpy, symbolic, (x, x), {}),
        ("the same from `tfc.load`", _axpy, loaded, (x, x), {}),
        ("three results on 4 values", lambda a, b: (a * b + a, a - b, a * b), None, (x, x), {}),
        ("a 16x16 product", lambda a, b: a @ b, None, (m, m), {}),
    ]:
        # JAX gets arrays of its own, which favours it.
        on_jax = jax.tree.map(lambda a: jax.numpy.asarray(a) if isinstance(a, np.ndarray) else a, (args, kwargs))
        calls = [partial(f, *args, **kwargs) for f in (ours or tfc.jit(formula), formula)]
        calls.append(partial(_waited_for, partial(jax.jit(formula), *on_jax[0], **on_jax[1])))
        compiled, by_numpy, by_jax = 1e6 * fastest(calls, 200, 3)
        print_pair(f"a call of {name}, tfc and NumPy", compiled, by_numpy, "µs")
        print_pair(f"a call of {name}, tfc and jax.jit", compiled, by_jax, "µs")


def _seconds_for_a_write(entries):
    """The mean over many, after the first has counted a folder that something else filled."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TFC_CACHE_DIR=folder):
        for i in range(entries):
            Path(folder, f"{i:064x}.module").touch(0o600)
        cache.write(cache.key_of("first"), b"")
        return timed(lambda: [cache.write(cache.key_of(str(i)), bytes(10_000)) for i in range(200)])[0] / 200


def _report_cache_writes():
    many, few = (1e3 * _seconds_for_a_write(entries) for entries in (100_000, 100))
    print_pair("a write to a disk cache of 100,000 entries and of 100", many, few, "ms")


def _report_outside():
    x, weights, state = np.ones(4), np.ones(4), {"beta": 0.5}

    def scaled(a):
        return a * weights * state["beta"]

    def step(pos, vel):
        vel -= 0.1 * pos
        pos += 0.1 * vel

    def rebound():
        state["beta"] += 1
        return ours(x)

    ours, theirs, stepped, y = tfc.jit(scaled), jax.jit(scaled), tfc.jit(step), x.copy()
    by_jax = jax.jit(lambda pos, vel: (pos + 0.1 * (vel - 0.1 * pos), vel - 0.1 * pos))
    pairs = {
        "that reads an array and a number from outside, tfc and jax.jit": (
            lambda: ours(x),
            lambda: theirs(x).block_until_ready(),
        ),
        "that changes its arguments, and jax.jit returning them": (
            lambda: stepped(x, y),
            lambda: by_jax(x, y)[0].block_until_ready(),
        ),
        "after a number outside has changed, and after none has": (rebound, lambda: ours(x)),
    }
    for name, calls in pairs.items():
        rounds = [[timeit.timeit(call, number=100) / 100 for call in calls] for _ in range(30)]
        print_pair(f"a call on 4 values {name}", *1e6 * np.min(rounds, axis=0), "µs")
    matrix, v = np.ones((2000, 2000)), np.ones(2000)
    closed, passed = tfc.jit(lambda v: matrix @ v), tfc.jit(lambda matrix, v: matrix @ v)
    calls = [lambda: closed(v), lambda: passed(matrix, v)]
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(30)]
    print_pair("a 2000x2000 NumPy matrix by a vector, closed over and passed", *1e3 * np.min(rounds, axis=0), "ms")


def _report_growth():
    def chain(ops, x, w):
        for i in range(ops // 5):
            x = tfc.sin(x @ w) * (1 + 1 / (i + 1)) + x * x
        return x

    x = np.full((8, 8), 0.01)
    short, long = (timed(lambda ops=ops: tfc.jit(partial(chain, ops))(x, x))[0] for ops in (1000, 10_000))
    print_pair("first result of 10,000 and of 1,000 ops", long, short, "s")


def report():
    print("\n### Time to the first result\n\n| What | First | Second | Ratio |\n|---|--:|--:|--:|")
    _report_imports()
    _report_cache()
    _report_cache_writes()
    _report_sizes()
    _report_tiny_calls()
    _report_outside()
    _report_growth()
