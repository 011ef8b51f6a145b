"""What compiled code and the runtime agree on about shortcuts: the places of int64 words in an offer.

A function that is one kernel leaves an offer in its module's seat each time that it runs. A copy of it lets the caller
run that kernel again at the same sizes, without IREE's machine: `function(offer, arrays, memory)`. `memory` is
aligned. `arrays` is a tuple of NumPy's arrays: the arguments, and then for each result its bytes and `ALIGNMENT` more.
The result starts at the first aligned place after the first byte, and that byte tells where.
"""

from enum import IntEnum

# As many as one dispatch takes.
MAX_WORDS = 64
# As IREE's results have it. JAX copies memory that has less.
ALIGNMENT = 64


class Offer(IntEnum):
    FUNCTION = 0
    # What `memory` must hold.
    BYTES = 1
    CONSTANTS = 2
    # The caller fills these in: where a tuple has its items, and an array its type, data and flags.
    ITEMS_AT = 3
    TYPE_AT = 4
    DATA_AT = 5
    FLAGS_AT = 6
    # And the type and the flags that each array must have.
    TYPE = 7
    FLAGS = 8
    # The kernel's parameters follow.
    WORDS = 9


class Verdict(IntEnum):
    DONE = 0
    # The usual call tells which.
    CHECK_FAILED = 1
    # Nothing has run.
    NOT_DENSE = 2
