# ruff: noqa: F821
"""lit runs this file with `config` defined. Use `lit lit_tests`, or `pytest`, which calls it."""

import os
import shlex
import sys

import lit.formats

config.name = "tfc"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params.get("output", os.path.join(config.test_source_root, "..", "build", "lit"))
python = shlex.quote(sys.executable)
config.substitutions += [("tfc opt", f"{python} -m tfc opt"), ("FileCheck", f"{python} -m filecheck")]
# lit clears the environment, and must find the same tfc as the tests that call it.
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
