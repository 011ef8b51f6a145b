"""A process group that dies with this process, however that ends.

Its leader is a shell that waits for the end of a pipe, which the system closes even after SIGKILL. Linux's
`PR_SET_PDEATHSIG` would follow one thread, need `preexec_fn`, and miss the linker that the compiler starts.
"""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from tfc.ir.locks import in_forked_child, new_lock

_LEADER = ["/bin/sh", "-c", "read line; kill -s KILL 0"]

# The writing ends. A fork waits for the lock, so that its child finds here every one that it has inherited.
_lifelines: set[IO[bytes]] = set()
_lock = new_lock(reentrant=True)
if os.name == "posix":
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release)


@in_forked_child
def _let_go() -> None:
    """A child that outlived its parent would keep the parent's compilers alive."""
    while _lifelines:
        _lifelines.pop().close()


@contextmanager
def mortal_process_group() -> Iterator[int | None]:
    """Gives its id, for `Popen`. What is left in it is killed at the end of the block too. Windows has no groups."""
    if os.name != "posix":
        yield None
        return
    nowhere = subprocess.DEVNULL
    with _lock:
        leader = subprocess.Popen(_LEADER, 0, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, process_group=0)
        assert leader.stdin is not None
        _lifelines.add(leader.stdin)
    with leader:
        try:
            yield leader.pid
        finally:
            os.killpg(leader.pid, signal.SIGKILL)
            _lifelines.discard(leader.stdin)
