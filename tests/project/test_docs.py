"""The Python blocks of the docs run, and the README's example does what it says."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCKS = [
    pytest.param(block, id=f"{page.name}-{i}")
    for page, text in PAGES.items()
    for i, block in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
]


def python(*arguments, cwd):
    return subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True, timeout=600)


@pytest.mark.parametrize("block", BLOCKS)
def test_block_runs(block, tmp_path):
    (script := tmp_path / "block.py").write_text(block, encoding="utf-8")  # tfc reads the source of a function.
    runpy.run_path(str(script))


def test_the_example_finds_the_ground_state_with_one_compile():
    *_, last, _, compiles = python("examples/mps_energy.py", cwd=ROOT).splitlines()
    assert 0 <= float(last.split()[1]) - -4.258035207283 < 1e-4
    assert compiles == "compiles: 1"


@pytest.mark.slow
def test_the_example_compiles_for_cuda_with_no_other_flag(tmp_path):
    shutil.copy(ROOT / "examples" / "mps_energy.py", tmp_path)
    python("-m", "tfc", "compile", "mps_energy.py", "--target", "cuda", cwd=tmp_path)
    report = python("-m", "tfc", "inspect", "mps_energy.vmfb", cwd=tmp_path)
    assert "target: cuda" in report
    assert "energy(sites: f64[10, chi, 2, chi]) -> (f64[])" in report


@pytest.mark.slow
def test_the_graph_model_learns_with_one_compile():
    _, first, *_, last, compiles = python("examples/graph_model.py", cwd=ROOT).splitlines()
    assert float(last.split()[-1]) < float(first.split()[-1]) / 50
    assert compiles == "compiles: 1"


@pytest.mark.slow
def test_the_ode_fit_recovers_its_rates(capsys):
    example = runpy.run_path(str(ROOT / "examples" / "ode_fit.py"))
    assert abs(example["main"]() - example["TRUE_RATES"]).max() < 1e-5
    assert capsys.readouterr().out.endswith("1 compile\n")


def test_the_cooling_fit_recovers_its_parameters(capsys):
    example = runpy.run_path(str(ROOT / "examples" / "cooling_fit.py"))
    assert example["main"]() == pytest.approx(example["TRUTH"], 1e-5)
    assert capsys.readouterr().out.endswith("compiles: 1\n")


def test_the_references_follow_the_source():
    for page, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]():
        assert page.read_text(encoding="utf-8") == text, "run docs/reference.py"


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name} links to {name}"
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            assert anchor in ("", *(re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles))
