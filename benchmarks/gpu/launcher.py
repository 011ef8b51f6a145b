"""The `__main__.py` of a kit. It unpacks the kit into a temporary folder and runs it there, and installs nothing."""

import importlib.metadata
import json
import os
import sys
import tempfile
import time
import zipfile
from pathlib import Path


def is_needed(wheel):
    """The machine's own packages are kept, since its PyTorch and JAX may depend on them. Artefacts need one runtime."""
    name, version = wheel.name.split("-")[:2]
    try:
        installed = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return True
    return name == "iree_base_runtime" and installed != version


def launch(kit, folder):
    start = time.monotonic()
    wheels = list(filter(is_needed, kit.glob("wheels/*.whl")))
    for file in (kit / "contents.zip", *wheels):
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)
    manifest, python = json.loads((folder / "manifest.json").read_text()), "{}.{}".format(*sys.version_info)
    if python != manifest["python"] and not all(wheel.name.endswith("-none-any.whl") for wheel in wheels):
        sys.exit(f"the kit's wheels are for Python {manifest['python']}. Pack it again with --python {python}.")
    os.environ["TFC_ALL_DTYPES"] = "1" * manifest["all_dtypes"]
    sys.path.insert(0, str(folder))
    return importlib.import_module("benchmarks.gpu.run").main(folder, start)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="tfc-gpu-kit-") as scratch:
        sys.exit(launch(Path(__file__).parent, Path(scratch)))
