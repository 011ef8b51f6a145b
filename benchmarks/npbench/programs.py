"""One program of a checkout: its inputs, its ports, and NPBench's own test of a result."""

import importlib
import json
import sys
from dataclasses import dataclass

import numpy as np


def names_in(folder):
    return sorted(file.stem for file in (folder / "bench_info").glob("*.json"))


@dataclass
class Program:
    info: dict
    arguments: list

    @classmethod
    def load(cls, folder, name, preset, **changes):
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        program = cls(info := json.loads((folder / "bench_info" / f"{name}.json").read_text())["benchmark"], [])
        values = info["parameters"][preset] | changes
        if start := info.get("init"):
            made = getattr(program.module(""), start["func_name"])(*(values[key] for key in start["input_args"]))
            values |= zip(start["output_args"], made if len(start["output_args"]) > 1 else [made])
        program.arguments = [values[key] for key in info["input_args"]]
        return program

    def module(self, suffix):
        folder = self.info["relative_path"].replace("/", ".")
        return importlib.import_module(f"npbench.benchmarks.{folder}.{self.info['module_name']}{suffix}")

    def port(self, suffix):
        """None if there is none."""
        try:
            return getattr(self.module(f"_{suffix}"), self.info["func_name"])
        except ModuleNotFoundError as error:
            if error.name.startswith("npbench."):
                return None
            raise

    def fresh(self, copy=np.copy):
        return [copy(x) if isinstance(x, np.ndarray) else x for x in self.arguments]

    def compared(self, result, arguments):
        """What NPBench compares: the results, and the arguments that it names. Without a result, every argument."""
        named = dict(zip(self.info["input_args"], arguments))
        return outcome(result, arguments if result is None else [named[name] for name in self.info["output_args"]])

    def agrees(self, found, expected):
        return len(found) == len(expected) and all(map(self._agrees, found, expected))

    def _agrees(self, found, expected):
        found, expected = np.asarray(found), np.asarray(expected)
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            return False
        if np.allclose(found, expected, self.info.get("rtol", 1e-5), self.info.get("atol", 1e-8), equal_nan=True):
            return True
        return np.linalg.norm(found - expected) < self.info.get("norm_error", 1e-5) * np.linalg.norm(expected)


def outcome(result, arguments):
    """All that a call has given or may have changed."""
    given = [] if result is None else list(result) if isinstance(result, tuple) else [result]
    return given + [x for x in arguments if getattr(x, "ndim", 0)]
