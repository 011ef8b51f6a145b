"""Summing slices on the workers. Dask places the tasks, and repeats those that a lost worker took with it."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tfc.distributed.slices import Position, Slicing
from tfc.interop.packages import require
from tfc.ir.types import TensorType
from tfc.runtime.executable import Executable
from tfc.runtime.seal import unseal

# Neither depends on the cluster, so neither does the order of the sums, nor any bit of the result.
_MAX_TASKS = 1024
_MERGED_AT_ONCE = 4

# Parts of the results, by the number of the result and the position in it.
Blocks = dict[tuple[int, Position], np.ndarray]


def sum_over_slices(
    client: Any, module: bytes, function: str, slicing: Slicing, arrays: Sequence[np.ndarray], results: Sequence[int]
) -> list[np.ndarray]:
    """Call `function` on each slice of `arrays`. `results` gives the term of `slicing` that each result is like."""
    delayed = require("dask", "dask").delayed
    # In the graph and not scattered: Dask cannot restore scattered data.
    job = delayed(_Job(module, function, slicing, arrays, results), traverse=False)
    count = min(slicing.count, _MAX_TASKS)
    bounds = [slicing.count * i // count for i in range(count + 1)]
    parts = [delayed(contract_slices)(job, start, stop) for start, stop in itertools.pairwise(bounds)]
    while len(parts) > 1:
        parts = [delayed(add_blocks)(*parts[i : i + _MERGED_AT_ONCE]) for i in range(0, len(parts), _MERGED_AT_ONCE)]
    totals = [np.zeros(slicing.shapes[term], arrays[0].dtype) for term in results]
    for (number, position), block in client.compute(parts[0]).result().items():
        totals[number][_index(position)] = block
    return totals


class _Job:
    """A plain class, since Dask would search a tuple or a dataclass for tasks."""

    def __init__(
        self, module: bytes, function: str, slicing: Slicing, arrays: Sequence[np.ndarray], results: Sequence[int]
    ) -> None:
        self.module, self.function, self.slicing, self.results = module, function, slicing, results
        # Compiled code lends its buffers only for the call, and a task may outlive an interrupted one.
        self.arrays = [np.array(x, order="C") for x in arrays]

    def __sizeof__(self) -> int:
        return sum(x.nbytes for x in self.arrays)


def contract_slices(job: _Job, start: int, stop: int) -> Blocks:
    entry = _load(job.module, threading.get_ident()).functions[job.function]
    types = [TensorType(job.arrays[0].dtype, shape) for shape in job.slicing.one_slice()[1][: len(job.arrays)]]
    call, total = entry.bind(types, [str(i) for i in range(len(types))]), Blocks()
    for number in range(start, stop):
        positions = job.slicing.positions(number)
        blocks = call([x[_index(position)] for x, position in zip(job.arrays, positions)])
        _add(total, zip(enumerate(positions[term] for term in job.results), blocks))
    return total


def add_blocks(*parts: Blocks) -> Blocks:
    total = Blocks()
    for part in parts:
        _add(total, part.items())
    return total


def _add(total: Blocks, blocks: Iterable[tuple[tuple[int, Position], np.ndarray]]) -> None:
    with np.errstate(all="ignore"):
        for key, block in blocks:
            total[key] = total[key] + block if key in total else np.array(block)


def _index(position: Position) -> tuple[Any, ...]:
    return *(slice(None) if value is None else value for value in position), ...


@lru_cache(maxsize=64)
def _load(module: bytes, thread: int) -> Executable:
    """Once for each thread of a worker, since the calls of one executable take turns."""
    binary, manifest = unseal(module)
    return Executable(binary, manifest.requirements)
