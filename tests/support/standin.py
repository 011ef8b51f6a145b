"""The counts and the controls of the stand-in for the CUDA driver, for tests that `tests/cuda_standin/run` runs."""

import contextlib
import ctypes
import functools
import os
from unittest import mock

import pytest


def is_active():
    return "STANDIN_LIBRARY" in os.environ


needed = pytest.mark.skipif(not is_active(), reason="it needs tests/cuda_standin/run")


@functools.cache
def library():
    """The same copy that IREE loads."""
    driver = ctypes.CDLL(os.environ["STANDIN_LIBRARY"])
    driver.standin_order.restype = ctypes.c_char_p
    return driver


FIELDS = (
    "device_allocations",
    "frees",  # of device memory
    "pinned_allocations",
    "write_combined_allocations",
    "launches",
    "copies",
    "waits",  # for a stream, an event or a context
    "threads",
    "device_bytes",  # allocated and not freed
    "empty_launches",  # in which no thread stores to global memory
    "blocks",
    "most_blocks",  # of one launch
    "host_to_device_bytes",
    "device_to_host_bytes",
    "device_to_device_bytes",
    "fills",
    "load_bytes",  # of global memory, over all threads
    "store_bytes",  # an atomic counts as a store
    "load_sectors",  # of 32 bytes, summed over each instruction of each warp
    "store_sectors",
    "needed_load_sectors",  # distinct ones, summed over the launches
    "needed_store_sectors",
    "multiply_adds",  # of floats, in `fma` and `mma`
    "mma",  # instructions, once for a warp
    "bank_conflicts",  # the extra passes over shared memory
    "barriers",  # once for a block
)


class Counts(ctypes.Structure):
    """As in `counts.h`."""

    _fields_ = tuple((name, ctypes.c_int64) for name in FIELDS)

    @property
    def sectors(self):
        return self.load_sectors + self.store_sectors

    @property
    def needed_sectors(self):
        return self.needed_load_sectors + self.needed_store_sectors

    def __repr__(self):
        return f"Counts({', '.join(f'{name}={getattr(self, name)}' for name in FIELDS if getattr(self, name))})"


def totals():
    """The running counts of the process."""
    return Counts.in_dll(library(), "standin_counts")


@contextlib.contextmanager
def counting():
    """Gives counts that are filled in when the block ends. Wait for results inside it: IREE launches in a thread."""
    counts, running = Counts(), totals()
    before = Counts.from_buffer_copy(running)
    running.most_blocks = 0
    try:
        yield counts
    finally:
        for name in FIELDS:
            setattr(counts, name, getattr(running, name) - getattr(before, name))
        counts.most_blocks = running.most_blocks
        running.most_blocks = max(running.most_blocks, before.most_blocks)


@contextlib.contextmanager
def order(name):
    """Runs blocks and warps "forward", in "reverse", or shuffled by an integer seed."""
    library().cuInit(0)  # It reads STANDIN_ORDER, which must not undo this.
    before = library().standin_order()
    if library().standin_set_order(str(name).encode()):
        raise ValueError(f"an order is 'forward', 'reverse' or a seed, not {name!r}")
    try:
        yield
    finally:
        library().standin_set_order(before)


def memory_limit(size):
    """A context in which each device has `size` bytes, those in use included."""
    return mock.patch.dict(os.environ, STANDIN_BYTES=str(size))


def inject_fault():
    """The next launch faults. From the next wait on, every call in its context fails."""
    library().standin_inject_fault()


def clear_faults():
    """No GPU can do this. It does not mend a device of IREE that has seen the fault."""
    library().standin_clear_faults()
