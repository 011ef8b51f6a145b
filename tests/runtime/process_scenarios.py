"""What `test_processes.py` runs, each in an interpreter of its own: `python process_scenarios.py NAME`."""

import gc
import hashlib
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import tfc
from tfc.codegen.toolchain import compiler

# Large enough for the helper threads, which a forked child must start afresh.
LARGE = np.ones((200, 200))


@tfc.jit(signature=("f64[n, k]", "f64[k, m]"))
def product(a, b):
    return a @ b


def corner(f=product):
    return f(LARGE, LARGE)[0, 0].item()


def in_background(function):
    threading.Thread(target=function, daemon=True).start()


def call_for_ever():
    while True:
        corner()


def status_of_forked(function):
    """Unlike `multiprocessing`, the child leaves through the interpreter's own exit."""
    if (child := os.fork()) == 0:
        signal.alarm(120)
        function()
        sys.exit()
    return os.waitpid(child, 0)[1]


def pools():
    assert corner() == 200
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(corner, [product]) == [200]
            with pytest.raises(tfc.ShapeError, match="break the signature"):
                pool.apply(product, (LARGE, LARGE[1:]))


def fork_among_threads():
    """One thread is inside a call, and another inside a pass that traces a rule."""
    parent, inside = os.getpid(), threading.Barrier(3)

    def stall(x):
        if os.getpid() == parent:
            inside.wait()
            threading.Event().wait()
        return x

    doubled = tfc.custom_jvp(lambda x: 2 * x)
    doubled.defjvp(lambda xs, dxs: (2 * stall(xs[0]), 2 * dxs[0]))
    slope = tfc.jit(tfc.grad(doubled))
    called = tfc.jit(tfc.ExtensionOp("test.stall.v1", infer=lambda x: x, impl=stall, host=True))

    def use_both():
        assert (slope(1.0).item(), called(3.0).item(), corner()) == (2, 3, 200)

    corner()
    in_background(lambda: slope(1.0))
    in_background(lambda: called(1.0))
    inside.wait()
    os._exit(bool(status_of_forked(use_both)))


def fork_after_vulkan():
    negated = tfc.jit(tfc.negative, target="vulkan")
    assert negated(1.0).item() == -1

    def use_it():
        with pytest.raises(tfc.DeviceError, match="spawn"):
            negated(1.0)

    assert status_of_forked(use_it) == 0


def exit_with_everything_alive():
    corner()
    gc.freeze()
    for _ in range(4):
        in_background(call_for_ever)
    time.sleep(0.1)


def drop_the_host_of_the_helpers():
    """They go on running the code of the function that started them."""
    before, first = len(os.listdir("/proc/self/task")), tfc.jit(lambda x: np.sin(x))
    first(LARGE)
    assert len(os.listdir("/proc/self/task")) > before
    del first
    gc.collect()
    for pause in (0, 0.05, 0):
        time.sleep(pause)
        assert corner() == 200


def compute_alike_on_any_number_of_threads():
    def digest(threads):
        command = [sys.executable, __file__, "print_digest"]
        return subprocess.check_output(command, env=os.environ | {"TFC_NUM_THREADS": str(threads)})

    assert digest(1) == digest(2) == digest(7)


def print_digest():
    def model(a, x):
        x = tfc.fori_loop(0, 3, lambda _, x: np.tanh(np.roll(x, 1, 0) + x.mean(0)), x)
        return (a.T @ a).sum() + np.sin(a @ x[:100]).sum() + (x * x).sum(1).max()

    random = np.random.default_rng(0)
    results = tfc.jit(tfc.value_and_grad(model, (0, 1)))(
        random.normal(size=(3000, 100)), random.normal(size=(700, 300))
    )
    print(hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in (results[0], *results[1]))).hexdigest())


def interrupt_a_compile():
    stand_in, started = Path("iree-compile").absolute(), Path("started").absolute()
    stand_in.write_text(f"#!/bin/sh\ntouch '{started}'\nexec sleep 600\n")
    stand_in.chmod(0o700)

    def interrupt():
        while not started.exists():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
    in_background(interrupt)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(compiler, "compiler_path", lambda: str(stand_in))
        patch.setenv("TFC_CACHE_DIR", "empty")
        corner()
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
    assert corner() == 200


def _megabytes():
    """The address space, and the resident memory."""
    return [int(pages) * resource.getpagesize() / 2**20 for pages in Path("/proc/self/statm").read_text().split()[:2]]


def run_out_of_memory():
    assert corner() == 200
    limit = int(_megabytes()[0] + 1024) << 20
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    for size in (2**15, 2**20, 2**31 - 1):
        with pytest.raises(tfc.AllocationError, match="not enough memory"):
            product(np.ones((size, 0)), np.ones((0, size)))
        assert corner() == 200


def change_sizes():
    """`TFC_CALLS=100000` makes the full run."""
    generator, count = np.random.default_rng(0), int(os.environ.get("TFC_CALLS", "4000"))
    data, resident = np.ones(1 << 16), []
    for calls in (1200, count):  # The first fill the caches.
        for n, k, m in generator.integers(1, 200, (calls, 3)):
            result = product(data[: n * k].reshape(n, k), data[: k * m].reshape(k, m))
            assert np.asarray(result)[-1, -1] == k
        resident.append(_megabytes()[1])
    # One result in fifty that was kept would break this.
    assert resident[1] - resident[0] < 6, resident
    assert product.compile_count == 1


if __name__ == "__main__":
    globals()[sys.argv[1]]()
