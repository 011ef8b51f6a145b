"""Packs a kit: all that a machine with an NVIDIA GPU, NumPy and SciPy needs to check and time tfc."""

import argparse
import importlib.metadata
import json
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from support import gpu_bundle
from support.sampling import ALL_DTYPES

import tfc
from benchmarks.gpu import ROOT
from benchmarks.gpu.kit import Kit
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

_FOR_TFC = ("iree-base-runtime", "optree", "opt_einsum", "platformdirs", "typing_extensions")
_FOR_THE_OP_TABLE = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")
_SOURCES = ("tfc", "benchmarks", "tests/support")
_PARTS = {"__main__.py", "contents.zip", "wheels"}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("--to", type=Path, default=Path("gpu-kit"), help="the kit's folder (default: %(default)s)")
    add("--networks", type=Path, help="a folder of JSON files with subscripts, shapes and path")
    add("--arch", default="sm_90", help="of the GPU (default: %(default)s)")
    add("--python", default="3.12", help="the version on the GPU's machine (default: %(default)s)")
    add("--processor", default="x86_64", choices=("x86_64", "aarch64"), help="of that machine (default: %(default)s)")
    add("--no-wheels", action="store_true", help="for a machine that has the packages")
    add("--small", action="store_true", help="small sizes, to try the kit without a GPU")
    add("--match", action="append", default=[], help="pack only what has this in its name; it can be repeated")
    add("--megabytes", type=float, default=60, help="fail if the kit is larger (default: %(default)s)")
    options = parser.parse_args()
    if options.networks and not any(options.networks.glob("*.json")):
        parser.error("--networks must name a folder with networks in it")
    if options.to.exists() and not (options.to.is_dir() and {x.name for x in options.to.iterdir()} <= _PARTS):
        parser.error(f"{options.to} is not a kit, and would be replaced")
    try:
        resolve_target("cuda", options.arch)
    except tfc.DeviceError as error:
        parser.error(str(error))
    return options


def _download_wheels(options, folder):
    """In the versions that are installed here, since those are tested."""
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in (*_FOR_TFC, *_FOR_THE_OP_TABLE)]
    platforms = [f"--platform=manylinux{glibc}_{options.processor}" for glibc in ("_2_28", "_2_27", "2014")]
    flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={options.python}", *platforms]
    if subprocess.run([sys.executable, "-m", "pip", "download", *flags, "--dest", folder, *pins]).returncode:
        sys.exit(f"pip could not download the wheels for Python {options.python}")


def _stage(options, folder):
    """All but the artefacts."""
    for source in _SOURCES:
        shutil.copytree(ROOT / source, folder / source, ignore=shutil.ignore_patterns("__pycache__", "*.vmfb"))
    (folder / "networks").mkdir()
    for file in options.networks.glob("*.json") if options.networks else ():
        shutil.copy(file, folder / "networks")
    manifest = {name: getattr(options, name) for name in ("arch", "python", "small", "match")}
    (folder / "manifest.json").write_text(json.dumps(manifest | {"all_dtypes": ALL_DTYPES}))


def _compile(kit, arch):
    kit.artifacts.mkdir()
    for name, batch in kit.checks.items():
        print(name, flush=True)
        gpu_bundle.write(batch, "cuda", kit.artifacts, arch)
    for name, problem in kit.problems.items():
        print(name, flush=True)
        for contender, signature in problem.signatures().items():
            compilation = export({"run": tfc.jit(problem.in_tfc(), signature=signature)}, resolve_target("cuda", arch))
            problem.artifact(kit.artifacts, contender).write_bytes(seal(*compilation.binary()))


def _files(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


def main():
    options, start = parse_options(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        contents, packed = Path(scratch, "contents"), Path(scratch, "packed")
        _stage(options, contents)
        kit = Kit(contents)
        if not kit.checks and not kit.problems:
            sys.exit("--match leaves nothing to pack")
        packed.mkdir()
        if not options.no_wheels:
            _download_wheels(options, packed / "wheels")
        _compile(kit, options.arch)
        with zipfile.ZipFile(packed / "contents.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in _files(contents):
                archive.write(file, file.relative_to(contents))
        shutil.copy(Path(__file__).with_name("launcher.py"), packed / "__main__.py")
        megabytes = sum(file.stat().st_size for file in _files(packed)) / 1e6
        if megabytes > options.megabytes:
            sys.exit(f"the kit would have {megabytes:.1f} MB, and --megabytes allows {options.megabytes:g}")
        if options.to.exists():
            shutil.rmtree(options.to)
        shutil.copytree(packed, options.to)
    print(f"Packed {len(kit.checks)} checks and {len(kit.problems)} problems for {options.arch}", end=" ")
    print(f"into {megabytes:.1f} MB in {time.monotonic() - start:.0f} s. Beside the GPU, run: python {options.to}")
    if not options.networks:
        print("It has no tensor networks, which --networks adds.")
