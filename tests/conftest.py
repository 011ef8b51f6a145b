import gc
import os
import re

import pytest
from support.sampling import SLOW_VARIANTS, THOROUGH

# Compiling quimb's kernels for the NumPy references would take longer than all of its tests.
os.environ["NUMBA_DISABLE_JIT"] = "1"


def pytest_collection_modifyitems(config, items):
    is_slow = re.compile("|".join(SLOW_VARIANTS)).search
    if not THOROUGH:
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item.nodeid)])
        items[:] = [item for item in items if not is_slow(item.nodeid)]


def pytest_collection_finish():
    """Tracing makes many small objects, and each collection would walk all of JAX and the op table again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def fresh_disk_cache(tmp_path_factory):
    """A run neither trusts the user's cache nor fills it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
