"""The word in which compiled code says what it is doing, and the sampling of it.

A process samples, since a thread would need the GIL, and so would look only just after a call has released it.
"""

from __future__ import annotations

import json
import mmap
import subprocess
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tfc.frontend.profiling import counter
from tfc.ir.errors import DeviceError


class SharedWord:
    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._file.write(bytes(mmap.PAGESIZE))
            self._file.flush()
            self._words = np.frombuffer(mmap.mmap(self._file.fileno(), 0), np.int64)
        except OSError as error:
            hint = "Check that the folder for temporary files (TMPDIR) has room."
            raise DeviceError(f"the profiler cannot make its shared memory: {error}", hint) from None
        self.address: int = self._words.ctypes.data

    def store(self, value: int) -> None:
        self._words[0] = value

    @contextmanager
    def sampled(self) -> Iterator[Counter[int]]:
        """How often each value was seen during the block. The counts are there after it."""
        descriptor, pipe, counts = self._file.fileno(), subprocess.PIPE, Counter[int]()
        command = [sys.executable, "-I", "-S", counter.__file__, str(descriptor)]
        # Ctrl-C does not reach a group of its own. It ends when its input does, even if this process is killed.
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, pass_fds=[descriptor], process_group=0) as process:
            assert process.stdout
            process.stdout.readline()
            try:
                yield counts
            finally:
                output, _ = process.communicate(b"\n")
        if process.returncode:
            raise DeviceError(f"the profiler's sampling process ended with status {process.returncode}")
        counts.update(dict(json.loads(output)))
