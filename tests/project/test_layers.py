"""The import order: `ir` < `passes`, `codegen`, `runtime` < `frontend` < `interop` < `distributed`."""

import ast
import graphlib
from pathlib import Path

import pytest

import tfc

ROOT = Path(tfc.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.rglob("*.py")
}


def imports(tree):
    """The modules of tfc that are imported anywhere in `tree`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would hide from these tests"
            if node.module in TREES:
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (member if member in TREES else node.module for member in members)


def is_in(module, *packages):
    return any(f"{module}.".startswith(f"tfc.{package}.") for package in packages)


@pytest.mark.parametrize("layer", ["ir", "passes", "codegen", "runtime"])
def test_a_lower_layer_imports_only_itself_and_ir(layer):
    edges = [(name, target) for name, tree in TREES.items() if is_in(name, layer) for target in imports(tree)]
    assert edges
    assert [edge for edge in edges if not is_in(edge[1], layer, "ir")] == []


@pytest.mark.parametrize(("layer", "above"), [("interop", {"distributed"}), ("distributed", set())])
def test_only_the_top_imports_an_integration(layer, above):
    users = {name for name, tree in TREES.items() if any(is_in(target, layer) for target in imports(tree))}
    assert {name for name in users if not is_in(name, layer, *above)} == {"tfc"}


def test_general_passes_do_not_import_the_ad_passes():
    users = {
        name
        for name, tree in TREES.items()
        if is_in(name, "passes") and not is_in(name, "passes.ad") and any(is_in(m, "passes.ad") for m in imports(tree))
    }
    assert users == {"tfc.passes.pipeline"}


def test_no_function_imports_tfc():
    functions = [(name, n) for name, tree in TREES.items() for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)]
    assert [(name, function.name) for name, function in functions if list(imports(function))] == []


def test_imports_form_no_cycle():
    graph = {name: set(imports(tree)) for name, tree in TREES.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(TREES)
