"""Runs `lit_tests/`, so that `pytest` alone covers everything."""

import subprocess
import sys
from pathlib import Path

import pytest

from tfc.codegen.stages import STAGES
from tfc.passes.pipeline import PASSES

ROOT = Path(__file__).parents[2] / "lit_tests"
# lit fails on a folder without tests, so a new pass or stage fails here until it has one.
FOLDERS = sorted({*PASSES, *STAGES, *(path.parent.name for path in ROOT.glob("*/*.mlir"))})


@pytest.mark.parametrize("folder", FOLDERS)
def test_lit(folder, tmp_path):
    command = [sys.executable, "-c", "import lit.main; lit.main.main()", "-v", f"-Doutput={tmp_path}", ROOT / folder]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
