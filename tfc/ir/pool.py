"""What compiled code and the runtime agree on about the CPU's threads: the places of int64 words in memory.

Compiled files hold these places, so they never change under this import's name.
"""

from enum import IntEnum

# An optional import, which gives the address of the module's seat. With 0, every kernel runs on the caller's thread.
POOL_MODULE, POOL_FUNCTION = "tfc_pool", "seat"
# One word has a bit for each.
MAX_HELPERS = 63
# What a thread has for itself while it runs a kernel.
LOCAL_BYTES = 1 << 20


class Seat(IntEnum):
    # Or 0, with one thread.
    POOL = 0
    # The module sets it when it starts the helpers. They run its code, so it must then stay loaded.
    IS_HOST = 1
    # With the caller's.
    THREADS = 2
    # Linux's `madvise`, or 0.
    ADVISE = 3
    # From here on the module writes an `Offer` of a shortcut.
    OFFER = 4


class Pool(IntEnum):
    """Three cache lines: the leader's, the one that helpers watch, and the one where they report."""

    IS_TAKEN = 0
    UNSTARTED = 1
    # C functions: to start a thread at a function with an argument, to wait for a lock, to release one, and to yield.
    START = 2
    ACQUIRE = 3
    RELEASE = 4
    YIELD = 5
    CLAIMS = 8
    FUNCTION = 9
    ARGUMENTS = 10
    SLEEPERS = 11
    DONE = 16
    HELPERS = 24


class Helper(IntEnum):
    """The words of each, one after another from `Pool.HELPERS`."""

    POOL = 0
    BIT = 1
    # It is held, but for the moment in which the helper is woken.
    LOCK = 2
    LOCAL = 3
