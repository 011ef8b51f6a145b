"""Runs IREE's compiler in a subprocess, so that a crash or a hang is an exception."""

from __future__ import annotations

import importlib
import importlib.metadata
import math
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfc.codegen.toolchain import cache
from tfc.codegen.toolchain.lifeline import mortal_process_group
from tfc.codegen.toolchain.target import Target
from tfc.ir.errors import ArgumentError, CompileError

DEFAULT_TIMEOUT_SECONDS = 600.0
_SPIRV_VALIDATOR = "spirv-val"
_BUG_HINT = "This is a bug in tfc or IREE. f.lower(*args).text('iree') gives the module that shows it."

_FLAGS = (
    # The module is already scheduled. IREE's earlier stages, which also demote float64, must not see it.
    "--compile-from=stream",
    # The input is verified as it is parsed. Doing so again after each of IREE's passes takes a third of the time.
    "--verify=false",
    "--iree-vm-bytecode-module-strip-source-map",
    # For a later version IREE lists a kernel's buffers in its interface, as 1.4 asks, and then declares it as 1.0.
    "--iree-vulkan-target-features=spirv:v1.3,cap:Shader,cap:Int64,cap:Float64",
    "--mlir-print-op-on-diagnostic=false",
)


def cache_key(text: str, target: Target) -> str:
    return cache.key_of(importlib.metadata.version("iree-base-compiler"), *_FLAGS, *target.flags, text)


def compile_module(text: str, target: Target) -> bytes:
    """The `.vmfb` of a module."""
    if _validates(target):
        return _compile_and_keep_kernels(text, target)[0]
    return _run_compiler(text, [*_FLAGS, *target.flags])


def can_link_objects() -> bool:
    """IREE gives the linker their full paths through a shell, unquoted."""
    return shlex.quote(folder := tempfile.gettempdir()) == folder


def compile_with_objects(text: str, target: Target, objects: Mapping[str, bytes]) -> tuple[bytes, bytes]:
    """The `.vmfb` of a module that links the files `objects`, and the object file of its own kernels."""
    with tempfile.TemporaryDirectory() as folder:
        for name, code in objects.items():
            Path(folder, name).write_bytes(code)
        flags = "--iree-llvmcpu-keep-linker-artifacts", f"--iree-hal-executable-object-search-path={folder}"
        module = _run_compiler(text, [*_FLAGS, *target.flags, *flags], folder)
        return module, b"".join(path.read_bytes() for path in Path(folder).glob("*.o") if path.name not in objects)


def compile_kernels(text: str, target: Target) -> bytes:
    """The device code, PTX or SPIR-V, of a module that is one executable."""
    if not text:
        raise CompileError("these functions return no array, so they have no kernel")
    # For Vulkan, IREE writes the same module once for each of its kernels.
    return _compile_and_keep_kernels(text, target)[1][0]


def _validates(target: Target) -> bool:
    return target.kind == "vulkan" and bool(os.environ.get("TFC_VERIFY") and shutil.which(_SPIRV_VALIDATOR))


def _compile_and_keep_kernels(text: str, target: Target) -> tuple[bytes, list[bytes]]:
    with tempfile.TemporaryDirectory() as folder:
        module = _run_compiler(text, [*_FLAGS, *target.flags, f"--iree-hal-dump-executable-binaries-to={folder}"])
        kernels = [path.read_bytes() for path in sorted(Path(folder).iterdir())]
    if _validates(target):
        for kernel in dict.fromkeys(kernels):
            validate_spirv(kernel)
    return module, kernels


def validate_spirv(kernel: bytes) -> None:
    """By the rules of the oldest Vulkan that IREE's runtime takes."""
    command = [_SPIRV_VALIDATOR, "--target-env", "vulkan1.3", "-"]
    if (run := _run_to_its_end(command, kernel, DEFAULT_TIMEOUT_SECONDS)).returncode:
        details = (run.stderr + run.stdout).decode(errors="replace").strip()[:1000]
        raise CompileError(f"a kernel is not valid SPIR-V:\n{details}", _BUG_HINT)


def _timeout() -> float:
    setting = os.environ.get("TFC_COMPILE_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    try:
        seconds = float(setting)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ArgumentError(f"TFC_COMPILE_TIMEOUT is {setting!r}", "Set it to a positive number of seconds.")
    return seconds


def compiler_path() -> str:
    return importlib.import_module("iree.compiler.tools.binaries").find_tool("iree-compile")


def _run_to_its_end(
    command: list[str], given: bytes, timeout: float, folder: str | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Unlike `subprocess.run`, this leaves no zombie after Ctrl-C, and no linker after a timeout."""
    # A pipe would never close if another thread forked meanwhile: the child would hold its end.
    with tempfile.TemporaryFile() as source, mortal_process_group() as group:
        source.write(given)
        source.seek(0)
        pipe = subprocess.PIPE
        # IREE gives the linker its temporary files through a shell, unquoted. So their paths must be plain.
        place: Any = {"cwd": folder or tempfile.gettempdir(), "env": os.environ | {"TMPDIR": ".", "TMP": "."}}
        with subprocess.Popen(command, stdin=source, stdout=pipe, stderr=pipe, process_group=group, **place) as process:
            try:
                output, errors = process.communicate(timeout=timeout)
            finally:
                process.kill()
                process.wait()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _run_compiler(text: str, flags: Sequence[str], folder: str | None = None) -> bytes:
    timeout = _timeout()
    try:
        run = _run_to_its_end([compiler_path(), "-", *flags], text.encode(), timeout, folder)
    except subprocess.TimeoutExpired:
        hint = "Split the function, or raise TFC_COMPILE_TIMEOUT."
        raise CompileError(f"IREE's compiler did not finish in {timeout:g} s", hint) from None
    except OSError as error:
        hint = "Check that the folder for temporary files (TMPDIR) has room, or reinstall iree-base-compiler."
        raise CompileError(f"IREE's compiler did not start: {error}", hint) from None
    if run.returncode == 0 and run.stdout:
        return run.stdout
    outcome = f"crashed ({signal.strsignal(-run.returncode)})" if run.returncode < 0 else "failed"
    details = "\n".join(line[:300] for line in run.stderr.decode(errors="replace").splitlines()[:12])
    raise CompileError(f"IREE's compiler {outcome}:\n{details}", _BUG_HINT)
