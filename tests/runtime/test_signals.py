"""Ctrl-C stops a compiled loop, and a killed Python leaves no compiler."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.targets import needs

COMMAND = [sys.executable, "-W", "ignore::DeprecationWarning", Path(__file__).with_name("signal_scenarios.py")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        "loops cpu while empty inner outer gradient residuals",
        "loops cpu threads kernel_among_threads measured lapack python",
        pytest.param("loops vulkan inner empty threads python", marks=needs("vulkan")),
        pytest.param("loops cuda while inner empty threads kernel_among_threads", marks=needs("cuda")),
        "loaded",
        "handlers_that_raise",
        "handlers_that_return",
        "other_threads",
        "event_loop",
        "exit_during_a_loop",
    ],
)
def test_a_signal_during_a_loop(scenario, tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"TFC_NUM_THREADS": "2"}, "timeout": 300}
    run = subprocess.run([*COMMAND, *scenario.split()], capture_output=True, text=True, **options)
    assert (run.stderr, run.returncode) == ("", 0)


@pytest.mark.parametrize(("number", "thread"), [(signal.SIGKILL, "other"), (signal.SIGTERM, "main")])
def test_a_killed_python_leaves_no_compiler_and_no_linker(number, thread, tmp_path):
    os.mkfifo(tmp_path / "alive")
    options = {"cwd": tmp_path, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        open(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive,
        subprocess.Popen([*COMMAND, "compile_for_ever", thread], **options) as python,
    ):
        assert (python.stdout.readline(), alive.read(1)) == (b"forked\n", b"\n")
        assert alive.read(1) is None, "it is still open"
        python.send_signal(number)
        assert python.wait() == -number
        select.select([alive], [], [], 60)
        assert alive.read(1) == b""
