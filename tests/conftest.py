import gc
import os
import shutil

import pytest
from support.sampling import THOROUGH, quick_part

# It checks the IR after each pass, and each SPIR-V kernel with `spirv-val`. Set here and not in a fixture, so that it
# holds while tests are collected. Subprocesses inherit it.
os.environ["TFC_VERIFY"] = "1"
# Compiling quimb's kernels for the NumPy references would take longer than all of its tests.
os.environ["NUMBA_DISABLE_JIT"] = "1"
# Most shaders run once, and LLVM's passes are half of lavapipe's time to compile one. Mesa's own passes still run.
os.environ.setdefault("GALLIVM_PERF", "nopt")


def pytest_configure():
    is_required = os.environ.get("CI") == "true" or "vulkan" in os.environ.get("TFC_REQUIRE_TARGETS", "").split(",")
    if is_required and not shutil.which("spirv-val"):
        raise pytest.UsageError("spirv-val is missing, so no SPIR-V would be validated: apt-get install spirv-tools")


def pytest_collection_modifyitems(config, items):
    if not THOROUGH:
        kept = dict.fromkeys(quick_part(items))
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = kept


def pytest_collection_finish():
    """Tracing makes many small objects, and each collection would walk all of JAX and the op table again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def fresh_disk_cache(request, tmp_path_factory):
    """A run neither trusts the user's cache nor fills it. The workers share a folder for each file of tests."""
    root = tmp_path_factory.getbasetemp()
    shared = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFC_CACHE_DIR", str(shared / "cache" / request.path.stem))
        yield
