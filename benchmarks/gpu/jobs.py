"""What a worker does: a check, or the timing of one problem in one library."""

import pickle
import statistics

import numpy as np
from support import gpu_bundle

from benchmarks.gpu.contenders import PEERS, Tfc
from benchmarks.gpu.kit import Kit
from benchmarks.harness import check_agreement, host_arrays, timed

_RUNS_OF_A_CHECK = 3
_WARM_UP_SECONDS, _TIMED_SECONDS = 0.1, 0.3
_FEWEST_CALLS = 5
_DIGEST_ROW = 1024


class Bench:
    """A worker's kit and libraries, and the arrays of its latest problem."""

    def __init__(self, folder, peers_on_cpu):
        self.kit, self.peers_on_cpu = Kit(folder), peers_on_cpu
        self._libraries, self._arrays = {}, {}

    def library(self, name):
        if name not in self._libraries:
            self._libraries[name] = Tfc(self.kit) if name == "tfc" else PEERS[name](self.peers_on_cpu)
        return self._libraries[name]

    def calls(self, problem, library):
        for each in self._libraries.values():
            each.release_memory()
        return self.library(library).calls(problem, self.arrays(problem))

    def arrays(self, problem):
        if problem not in self._arrays:
            self._arrays = {problem: problem.arrays()}
        return self._arrays[problem]

    def expected(self, problem):
        """The digest of NumPy's result, which the workers share through a file."""
        file = self.kit.folder / f"{problem.file_stem}.expected"
        if not file.exists():
            unfinished = file.with_suffix(".part")
            unfinished.write_bytes(pickle.dumps(_digest(host_arrays(problem.in_numpy(self.arrays(problem))))))
            unfinished.replace(file)
        return pickle.loads(file.read_bytes())

    def verify(self, problem, contender, result):
        """Returns the bytes of the result."""
        arrays, (expected_types, expected) = host_arrays(result), self.expected(problem)
        types, found = _digest(arrays)
        if types != expected_types:
            raise AssertionError(f"the result of {contender} is {types}, and NumPy's is {expected_types}")
        check_agreement(f"the result of {contender}", found, expected, problem.tolerance)
        return sum(x.nbytes for x in arrays)


def _digest(arrays):
    """The types, and few values: a long array gives weighted sums of runs of its elements, so that each one counts."""
    weights, values = np.random.default_rng(0).uniform(0.5, 1.5, _DIGEST_ROW), []
    for flat in map(np.ravel, arrays):
        if flat.size > _DIGEST_ROW:
            runs, rest = np.split(flat, [flat.size - flat.size % _DIGEST_ROW])
            flat = np.append(runs.reshape(-1, _DIGEST_ROW) @ weights, rest @ weights[: rest.size])
        values.append(flat)
    return [(x.dtype.name, x.shape) for x in arrays], values


def describe(bench, library):
    return bench.library(library).description


def check_batch(bench, name):
    gpu_bundle.check(bench.kit.checks[name], bench.kit.artifacts, _RUNS_OF_A_CHECK)


def check_problem(bench, name):
    """It also leaves NumPy's result, and the driver's machine code, for the worker that times the problem."""
    problem = bench.kit.problems[name]
    bench.expected(problem)
    for contender, call in bench.calls(problem, "tfc").items():
        bench.verify(problem, contender, call())
    bench.library("tfc").release_memory()


def _times(call, seconds, fewest):
    times, spent = [], 0.0
    while len(times) < fewest or spent < seconds:
        result = None  # So that its memory can be used again.
        elapsed, result = timed(call)
        times.append(elapsed)
        spent += elapsed
    return times, result


def time_problem(bench, name, library):
    problem, figures = bench.kit.problems[name], {}
    is_trial = bench.kit.manifest["small"]
    for contender, call in bench.calls(problem, library).items():
        first = timed(call)[0]
        _times(call, 0 if is_trial else _WARM_UP_SECONDS, 1)
        times, result = _times(call, *((0, 1) if is_trial else (_TIMED_SECONDS, _FEWEST_CALLS)))
        figures[contender] = {
            "seconds": statistics.median(times),
            "fastest": min(times),
            "slowest": max(times),
            "calls": len(times),
            "first": first,
            "bytes": sum(x.nbytes for x in problem.blanks) + bench.verify(problem, contender, result),
        }
    return figures
