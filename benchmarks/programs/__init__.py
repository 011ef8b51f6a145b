"""Whole programs as scientists write them in NumPy. Each gives a scalar, and is timed with its gradient."""

from benchmarks.programs import algebra, dynamics, fields, samples


def cases():
    for module in (algebra, fields, dynamics, samples):
        yield from module.cases()
