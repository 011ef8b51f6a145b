"""A kit that checks and times tfc on an NVIDIA GPU, without the compiler: `python -m benchmarks.gpu --help`."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The checks are those of the tests, whose `support` is not installed.
sys.path.append(str(ROOT / "tests"))
