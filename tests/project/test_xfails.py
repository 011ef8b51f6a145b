"""Every xfail names the exception that it expects. Otherwise a typo in the test would pass for the known fault."""

import ast
from pathlib import Path

import pytest


def vague_xfails(source):
    """Their lines. A bare mark and a call of `pytest.xfail` name nothing."""
    nodes = list(ast.walk(ast.parse(source)))
    named = {
        call.func
        for call in nodes
        if isinstance(call, ast.Call)
        and any(k.arg == "raises" and ast.unparse(k.value) not in ("None", "Exception") for k in call.keywords)
    }
    return [n.lineno for n in nodes if isinstance(n, ast.Attribute) and n.attr == "xfail" and n not in named]


def test_every_xfail_names_its_exception():
    found = {str(path): vague_xfails(path.read_bytes()) for path in Path(__file__).parents[1].rglob("*.py")}
    assert __file__ in found
    assert {path: lines for path, lines in found.items() if lines} == {}


@pytest.mark.parametrize("rest", ["", "(reason='why')", "(raises=Exception)"])
def test_a_vague_xfail_is_found(rest):
    assert vague_xfails(f"pytest.mark.xfail(raises=ValueError)\npytest.mark.xfail{rest}") == [2]
