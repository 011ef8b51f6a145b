"""Threads, forks, signals, memory and the exit: what a job of a week meets."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.targets import needs

import tfc

THREADS = 8


def at_once(work):
    start, interval = threading.Barrier(THREADS), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(lambda i: (start.wait(), work(i))[1], range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("options", [{"signature": "f64[n]"}, {"dynamic": True}])
def test_eight_threads_get_their_own_answers_and_errors_from_one_compile(options):
    f = tfc.jit(lambda x: tfc.sum(x * x) + x[x[0].astype(int)], **options)

    def work(i):
        for n in [*range(10, 30), 500_000]:
            assert f(np.full(n, float(i))).item() == n * i * i + i
            with pytest.raises(IndexError, match=f"index {100 + i} "):
                f(np.full(10, 100.0 + i))

    at_once(work)
    assert f.compile_count == 1


def test_threads_take_turns_at_the_helpers():
    x = np.linspace(0, 1, 100_000)
    functions = [tfc.jit(lambda x, shift: np.sin(x + shift), dynamic=False) for _ in range(THREADS)]

    def work(i):
        return max(np.abs(np.asarray(functions[i](x, float(i + j))) - np.sin(x + (i + j))).max() for j in range(30))

    assert max(at_once(work)) < 1e-15


def test_threads_trace_and_differentiate_different_functions_at_once():
    def work(i):
        slope = tfc.grad(lambda x: tfc.fori_loop(0, i, lambda _, y: y * x, x).sum())
        np.testing.assert_array_equal(slope(np.array([2.0])), [(i + 1) * 2**i])
        return tfc.jit(slope, signature=f"f64[n + {i}]").lower().text("iree")

    assert at_once(work) == list(map(work, range(THREADS)))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")
@pytest.mark.xdist_group("scenarios")  # They share a compiled module through the disk cache.
@pytest.mark.parametrize(
    "scenario",
    [
        "pools",
        "fork_among_threads",
        pytest.param("fork_after_vulkan", marks=needs("vulkan")),
        "exit_with_everything_alive",
        "drop_the_host_of_the_helpers",
        "compute_alike_on_any_number_of_threads",
        "interrupt_a_compile",
        "run_out_of_memory",
        "change_sizes",
    ],
)
def test_the_process_ends_cleanly_after(scenario, tmp_path):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", Path(__file__).with_name("process_scenarios.py")]
    options = {"cwd": tmp_path, "env": os.environ | {"TFC_NUM_THREADS": "2"}, "start_new_session": True}
    with subprocess.Popen([*command, scenario], stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            _, errors = process.communicate(timeout=300)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (errors, process.returncode) == ("", 0)
