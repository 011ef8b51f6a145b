"""Whole random programs: compiled against eager, and their derivatives against finite differences.

Each example is one compile of several programs. `fuzzing.py` says how to run more of them.
"""

import pytest
from hypothesis import Phase, given
from hypothesis import strategies as st
from support.fuzzing import fuzzed
from support.random_programs import SIGNATURE, arguments, check, write
from support.random_statements import JUMPS, KERNELS, MORE
from support.targets import needs

MODES = ["grad", "jvp", "grad", None, None, None]
SIZE_MODES = [{"signature": SIGNATURE}, {"dynamic": True}, {"dynamic": False}]
# Small ones for finite differences, those that fill vectors and wake threads, and those at the edge.
SIZES = [[(4, 7), (6, 2), (2, 9)], [(9, 34), (37, 5), (16, 8), (70, 130)], [(1, 1), (0, 3), (2, 0), (1, 4), (3, 1)]]


# Shrinking would take a compile for each try, and a failure prints its few lines of source.
@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs("cuda"))])
@fuzzed(2, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**32),
    dtype=st.sampled_from(["f8", "c16", "f4", "f8", "c8", "f8"]),
    options=st.sampled_from(SIZE_MODES),
    sizes=st.tuples(*map(st.sampled_from, SIZES)),
    length=st.sampled_from([3, 4, 2, 6]),
)
def test_random_programs(target, seed, dtype, options, sizes, length):
    if options.get("dynamic") is False:
        sizes = [sizes[seed % 3]]
    inputs = [arguments(n, m, dtype, seed) for n, m in sizes]
    tables = [KERNELS, MORE, JUMPS] if dtype in ("f8", "c16") else [KERNELS, MORE]
    sources = [write(f"{seed} {dtype} {sizes} {i}", inputs, tables, length, nesting=0.13) for i in range(len(MODES))]
    check(list(zip(sources, MODES)), inputs, options | {"target": target})
