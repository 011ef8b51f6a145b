"""What `test_signals.py` runs, each in an interpreter of its own: `python signal_scenarios.py NAME ARGUMENT...`."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import tfc
from tfc.codegen.toolchain import compiler

FOR_EVER = 10**15
# A loop stops within a second, but the machine may be busy.
PATIENCE = 10


@contextmanager
def ctrl_c(after=0.3):
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    yield
    timer.join()


def stops(f, error=KeyboardInterrupt, after=0.3):
    """`f` takes a number of steps."""
    expected, start = np.asarray(f(3)), time.monotonic()
    with pytest.raises(error) as caught, ctrl_c(after):
        f(FOR_EVER)
    assert time.monotonic() - start < PATIENCE
    print(f"stopped after {time.monotonic() - start - after:.3f} s")
    np.testing.assert_array_equal(f(3), expected)
    return caught.value


def repeated(step, x):
    return lambda n: tfc.fori_loop(0, n, lambda _, x: step(x), x)


def counting(n):
    return tfc.while_loop(lambda i: i < n, lambda i: i + 1, 0)


def slope(f):
    return lambda n: tfc.grad(f)(1.0, n)


rotate = tfc.ExtensionOp("test.rotate.v1", infer=lambda x: x, impl=lambda x: np.roll(x, 1), host=True)
MATRIX = np.random.default_rng(0).normal(size=(200, 200))
LOOPS = {
    "while": counting,
    "empty": lambda n: tfc.while_loop(lambda x: n > 3, lambda x: x, 1.0),
    "inner": lambda n: tfc.scan(lambda c, x: (c + tfc.cond(x > 0, counting, abs, n), c), 0, tfc.arange(3))[1],
    "outer": repeated(lambda x: tfc.fori_loop(0, 1000, lambda _, y: tfc.cos(y), x), 1.0),
    "threads": repeated(lambda x: tfc.tanh(x @ x), MATRIX),
    "kernel_among_threads": lambda n: repeated(lambda x: tfc.tanh(x @ x) * counting(n), MATRIX)(2),
    "measured": repeated(lambda x: x[x > 0] / 2 + 1, np.ones(3)),
    "lapack": repeated(lambda x: tfc.linalg.svd(x + MATRIX)[0], MATRIX),
    "python": repeated(rotate, np.ones(4, complex)),
    "residuals": slope(lambda x, n: repeated(tfc.sin, x)(n)),
    "gradient": slope(lambda x, n: tfc.fori_loop(0, 2, lambda _, y: tfc.sin(y) * counting(n), x)),
}


def loops(target, *names):
    for name in names:
        stops(tfc.jit(LOOPS[name], signature="i64[]", target=target))


def loaded():
    Path("model.py").write_text("import tfc\ndef f(n):\n    return tfc.while_loop(lambda i: i < n, lambda i: i + 1, 0)")
    subprocess.run([sys.executable, "-m", "tfc", "compile", "model.py", "--arg", "i64[]"], check=True)
    stops(tfc.load("model.vmfb").f)


class Stop(ValueError):
    pass


def stop(*_):
    raise Stop


def handlers_that_raise():
    signal.signal(signal.SIGINT, stop)
    stops(f := tfc.jit(counting), Stop)
    # Most of this loop's time is in kernels, so the signal is pending when Python is called.
    stops(tfc.jit(repeated(lambda x: tfc.tanh(x @ x) + rotate(x[0]).real, MATRIX)), Stop)

    def two_at_once():
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, stop)
    with ThreadPoolExecutor(1) as pool, pytest.raises(Stop):
        sent = pool.submit(two_at_once)
        try:
            f(FOR_EVER)
        finally:
            sent.result()
            time.sleep(0.1)
    stops(f, Stop)


def steps_for_a_second(f):
    f(1)
    start = time.perf_counter()
    f(steps := 10**7)
    return int(steps / (time.perf_counter() - start))


def handlers_that_return():
    steps, seen = steps_for_a_second(f := tfc.jit(counting)), []
    for handler in (signal.SIG_IGN, lambda *_: seen.append(f(7).item())):
        signal.signal(signal.SIGINT, handler)
        with ctrl_c(after=0.05):
            assert f(steps).item() == steps
        assert signal.getsignal(signal.SIGINT) is handler
    assert seen == [7]


def other_threads():
    steps = steps_for_a_second(f := tfc.jit(counting))
    with ThreadPoolExecutor(1) as pool:
        (interrupted := tfc.jit(counting))(3)
        other = pool.submit(f, steps)
        stops(interrupted, after=0.05)
        assert other.result().item() == steps


def event_loop():
    async def main():
        steps, noticed = steps_for_a_second(f := tfc.jit(counting)), asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, noticed.set)
        with ctrl_c(after=0.05):
            assert f(steps).item() == steps
        await asyncio.wait_for(noticed.wait(), PATIENCE)

    asyncio.run(main())


def exit_during_a_loop():
    (f := tfc.jit(counting))(3)
    threading.Thread(target=f, args=(FOR_EVER,), daemon=True).start()
    time.sleep(0.2)


def compile_for_ever(where):
    """The compiler and its linker hold the pipe `alive` open. A forked child outlives this process."""
    stand_in = Path("iree-compile").absolute()
    stand_in.write_text('#!/bin/sh\ncd "${0%/*}"\nexec 3>alive\nsleep 600 &\necho >&3\ntouch started\nwait\n')
    stand_in.chmod(0o700)
    compiler.compiler_path = lambda: str(stand_in)
    os.environ["TFC_CACHE_DIR"] = "empty"

    def fork():
        while not Path("started").exists():
            time.sleep(0.01)
        if os.fork() == 0:
            print("forked", flush=True)
            sys.stdin.read()
            os._exit(0)

    jobs = [lambda: tfc.jit(tfc.sin)(1.0), fork]
    threading.Thread(target=jobs.pop(where == "main")).start()
    jobs.pop()()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
    globals()[sys.argv[1]](*sys.argv[2:])
