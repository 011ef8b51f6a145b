"""Imports run one way: `ir` < `passes`, `codegen`, `runtime` < `frontend` < `interop` < `distributed`, and by rooms."""

import ast
import graphlib
from pathlib import Path

import pytest

import tfc
from tfc.codegen.toolchain.target import KINDS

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


# From the bottom up. Rooms in one entry do not import each other.
ROOMS = {
    "frontend": (
        "core driver functions indexing mutation environment,recipes,source tracing transforms rules,algorithms,lists"
        " debugging,numpy python jit graphs,profiling cli"
    ),
    "codegen": "sizes,toolchain lowering graph plan emit math host loops cpu,gpu profiling,stages,reuse",
}


@pytest.mark.parametrize("layer", ROOMS)
def test_a_room_imports_only_those_below_it(layer):
    floors = {room: floor for floor, rooms in enumerate(ROOMS[layer].split()) for room in rooms.split(",")}
    room_of = {name: name.split(".")[2] for name in TREES if name.startswith(f"tfc.{layer}.")}
    assert set(room_of.values()) == set(floors)
    edges = {(name, target) for name in room_of for target in imports(TREES[name]) if target in room_of}
    assert [(a, b) for a, b in edges if room_of[a] != room_of[b] and floors[room_of[a]] <= floors[room_of[b]]] == []


def test_only_the_rooms_of_numpy_and_python_look_functions_up_by_name():
    """Anywhere else, a look-up would be an import that the tests above cannot see."""
    names = {name: {getattr(node, "id", None) for node in ast.walk(tree)} for name, tree in TREES.items()}
    users = {name for name in TREES if names[name] & {"FUNCTIONS", "PUBLIC"}}
    assert {name for name in users if not is_in(name, "frontend.numpy", "frontend.python")} == {
        "tfc.frontend.core.dispatch"
    }


def test_shared_stages_never_ask_which_back_end_they_have():
    shared = [name for name in TREES if is_in(name, *(f"codegen.{room}" for room in ("graph", "plan", "emit", "host")))]
    texts = {name: {getattr(node, "value", None) for node in ast.walk(TREES[name])} for name in shared}
    assert [name for name in shared if texts[name] & set(KINDS)] == []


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
