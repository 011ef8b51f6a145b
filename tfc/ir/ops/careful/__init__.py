"""The ops of the quick and the careful form of a derivative. See `passes/ad/careful`."""

from tfc.ir.ops.careful.judging import judged
from tfc.ir.ops.careful.marks import (
    decided,
    derivative,
    masked_dot,
    may_be_nonzero,
    needs_gaps,
    needs_numbers,
    noise,
    nudged,
)
from tfc.ir.ops.careful.probes import jittered, measured_noise, probed
from tfc.ir.ops.careful.runs import stepped

__all__ = [
    "decided",
    "derivative",
    "jittered",
    "judged",
    "masked_dot",
    "may_be_nonzero",
    "measured_noise",
    "needs_gaps",
    "needs_numbers",
    "noise",
    "nudged",
    "probed",
    "stepped",
]
