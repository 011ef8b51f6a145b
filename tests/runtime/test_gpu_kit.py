"""The kit for a GPU machine: a small one is packed, and runs on CUDA without the compiler."""

import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from support import standin
from support.targets import needs

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT))

from benchmarks.gpu.report import Report  # noqa: E402
from benchmarks.gpu.workers import DONE, FAILED, LEFT_OUT, Job, run_jobs  # noqa: E402

pytestmark = pytest.mark.xdist_group("gpu-kit")

# With a trace, an axis that one operand sums alone, and a batch axis.
NETWORK = {"subscripts": "aabz,bcd,cez->ez", "shapes": [[3, 3, 4, 2], [4, 5, 3], [5, 6, 2]], "path": [[0, 1], [0, 1]]}
PRODUCT, COPY, SUM = "products: 40x40, complex128", "copy: 48x80", "streams: `sum(x, 0)`"
NETWORKS = ["networks: chain", "networks: chain, gradient"]


def pack(folder, *options):
    command = [sys.executable, "-m", "benchmarks.gpu", "--to", folder, "--small", "--no-wheels", *options]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    networks, folder = tmp_path_factory.mktemp("networks"), tmp_path_factory.mktemp("kit")
    (networks / "chain.json").write_text(json.dumps(NETWORK))
    chosen = [f"--match={name}" for name in ("kernels-loops", PRODUCT, COPY, SUM, "networks:")]
    packed = pack(folder, "--networks", networks, *chosen)
    assert packed.returncode == 0, packed.stderr
    return folder


def run(kit, folder, *options, without=()):
    """The status and the report. The workers too lack the compiler, and the modules `without`."""
    (folder / "sitecustomize.py").write_text("import sys; sys.modules['iree.compiler'] = None")
    for name in without:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError('no {name}')")
    command = [sys.executable, kit, "--report", folder, "--workers=1", "--seconds=1200", *options]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1300)
    assert "## Targets" in ran.stdout, ran.stderr
    assert (folder / "report.md").read_text() in ran.stdout
    return ran.returncode, json.loads((folder / "report.json").read_text())


@needs("cuda")
def test_a_kit_is_checked_and_timed_beside_the_peers(kit, tmp_path):
    status, report = run(kit, tmp_path, "--peers-on-cpu")
    assert (status, report["failed"], report["left_out"], report["unavailable"]) == (0, {}, {}, {})
    assert set(report["passed"]) == {f"check {name}" for name in ("kernels-loops", PRODUCT, SUM, *NETWORKS)}
    assert {name: set(times) for name, times in report["timings"].items()} == {
        COPY: {"PyTorch"},
        **{name: {"tfc", "tfc symbolic", "PyTorch", "JAX"} for name in (PRODUCT, SUM)},
        **{name: {"tfc", "PyTorch einsum", "PyTorch opt_einsum", "JAX"} for name in NETWORKS},
    }
    for each in report["verdicts"]:
        assert each["figure"] > 0 and each["verdict"].startswith("not judged")
        assert "peers ran on the CPU" in each["verdict"] and ("stand-in" in each["verdict"]) == standin.is_active()


@pytest.mark.slow
@standin.needed
def test_a_peer_that_is_missing_or_has_no_gpu_is_not_timed(kit, tmp_path):
    status, report = run(kit, tmp_path, "--match", SUM, without=["torch"])
    assert (status, set(report["timings"][SUM])) == (0, {"tfc", "tfc symbolic"})
    assert "torch" in report["unavailable"]["PyTorch"] and "cuda" in report["unavailable"]["JAX"]


@pytest.mark.slow
@needs("cuda")
def test_a_wrong_result_fails_the_run(kit, tmp_path):
    spoilt = Path(shutil.copytree(kit, tmp_path / "kit"))
    with zipfile.ZipFile(kit / "contents.zip") as source, zipfile.ZipFile(spoilt / "contents.zip", "w") as copy:
        for name in source.namelist():
            # NumPy's sums and loops then differ a little from those that were compiled.
            data = source.read(name).replace(b"xp.sum(x, axis)", b"xp.sum(x, axis) * 1.000001")
            copy.writestr(name, data.replace(b"0.5 * xp.sin(x)", b"0.5001 * xp.sin(x)"))
    status, report = run(spoilt, tmp_path, "--match", SUM, "--match=kernels-loops", without=["torch", "jax"])
    assert (status, report["passed"], report["timings"]) == (1, [], {})
    assert set(report["failed"]) == {f"check {SUM}", "check kernels-loops", f"time {SUM}, tfc"}
    assert "is off by" in report["failed"][f"time {SUM}, tfc"]


@pytest.mark.slow
def test_a_kit_past_its_size_is_refused(tmp_path):
    packed = pack(tmp_path / "kit", "--match", COPY, "--megabytes=0.01")
    assert packed.returncode == 1 and "--megabytes allows 0.01" in packed.stderr
    assert not (tmp_path / "kit").exists()


def test_packing_replaces_nothing_but_a_kit(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert "is not a kit" in pack(tmp_path).stderr
    assert (tmp_path / "notes.txt").exists()


def test_a_job_that_fails_or_dies_does_not_stop_the_others():
    jobs = [Job("raises", divmod, (0,)), Job("dies", os._exit), Job("works", divmod, (2,))]
    outcomes = [outcome[:2] for _, outcome in run_jobs(jobs, 7, 1, time.monotonic() + 600, 600)]
    assert [status for status, _ in outcomes] == [FAILED, FAILED, DONE]
    assert "ZeroDivisionError" in outcomes[0][1] and "status 7" in outcomes[1][1] and outcomes[2][1] == (3, 1)


def test_jobs_past_the_deadline_are_left_out():
    jobs = [Job("hangs", time.sleep), Job("waits", time.sleep)]
    outcomes = {job.name: outcome.status for job, outcome in run_jobs(jobs, 600, 1, time.monotonic() + 0.1, 600)}
    assert outcomes == {"hangs": LEFT_OUT, "waits": LEFT_OUT}


def verdicts(ours, device="H100", without=None):
    """For one problem of each suite, on which tfc takes `ours`, PyTorch 1 and JAX 0.5."""
    suites = ("products", "streams", "networks", "copy")
    times = {"tfc": ours, "PyTorch": 1.0, "JAX": 0.5}
    figures = {name: {"seconds": seconds, "bytes": 8} for name, seconds in times.items() if name != without}
    report = Report("sm_90", False, False, dict(zip(suites, suites)), libraries={"tfc": device})
    report.timings = dict.fromkeys(suites, figures)
    return [each["verdict"].partition(":")[0] for each in report.verdicts()]


def test_verdicts():
    assert verdicts(0.5) == ["met", "met", "met"]
    assert verdicts(1.24) == ["met", "met", "missed"]
    assert verdicts(1.26) == ["missed", "missed", "missed"]
    assert verdicts(0.5, without="JAX") == ["met", "met", "not judged"]
    assert verdicts(0.5, without="PyTorch") == verdicts(0.5, "stand-in on the CPU") == ["not judged"] * 3
