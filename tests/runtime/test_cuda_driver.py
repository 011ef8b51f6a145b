"""Faults, several GPUs, and the ways in which a driver is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import standin

HERE = Path(__file__).parent


def run(scenario, **environment):
    path = os.pathsep.join([str(HERE.parent), *sys.path])
    command, environment = [sys.executable, HERE / "cuda_scenarios.py", scenario], {"PYTHONPATH": path, **environment}
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


@standin.needed
@pytest.mark.parametrize("scenario", ["fault", "fault_before_a_call_of_the_host"])
def test_a_fault_is_an_error_and_the_process_ends(scenario):
    run(scenario)


@standin.needed
def test_two_gpus_from_any_thread():
    run("two_gpus", STANDIN_DEVICES="2")


@standin.needed
def test_a_driver_with_only_its_versioned_name_is_found(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(os.environ["STANDIN_LIBRARY"])
    run("no_link_to_the_driver", LD_LIBRARY_PATH=str(tmp_path))


@standin.needed
def test_the_cap_of_the_cache_follows_the_memory_of_the_gpu():
    run("small_gpu", STANDIN_BYTES=str(16 << 20))
