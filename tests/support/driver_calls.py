"""The calls that tfc itself makes of the CUDA driver. The stand-in queues no work, so only these show its order."""

import contextlib
from unittest import mock

from tfc.runtime.cuda_driver import Driver

NOT_SUPPORTED = 801
ORDERING = ("cuMemcpy", "cuEventRecord", "cuCtxRecord", "cuCtxWait", "cuCtxSync", "cuStreamSync")


@contextlib.contextmanager
def recorded(is_old=False):
    """Gives the names of those that copy or order work. A driver that `is_old` has no events for a context."""
    names, status = [], Driver._status

    def spy(driver, name, *arguments):
        if is_old and name in ("cuCtxRecordEvent", "cuCtxWaitEvent"):
            return NOT_SUPPORTED
        if name.startswith(ORDERING):
            names.append(name)
        return status(driver, name, *arguments)

    with mock.patch.object(Driver, "_status", spy):
        yield names
