"""Rewrites `tfc.irdl.mlir` and the tables of `api.md` and `dialect.md`. Run it after changing a public name or op."""

import inspect
import itertools
import re
import runpy
from pathlib import Path

import numpy as np

import tfc
from tfc.codegen.stages import STAGES
from tfc.ir import ops
from tfc.passes.pipeline import PASSES

MARK = "<!-- docs/reference.py writes the rest. -->\n"


def table(title, columns, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [columns, *rows]]
    lines.insert(1, " | ".join(["---"] * len(columns)))
    return f"\n## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def summary(thing):
    """The first paragraph of its own docstring."""
    return " ".join((thing.__doc__ or "").split("\n\n")[0].split())


def call(name, function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return re.sub("<object .*?>", "...", f"`{name}{inspect.Signature(parameters)}`")


def functions(names_and_functions):
    return [(call(name, function), summary(function)) for name, function in names_and_functions]


def api():
    public = sorted((name, thing) for name, thing in vars(tfc).items() if not name.startswith("_"))
    own = [(name, f) for name, f in public if inspect.isfunction(f) and (f is tfc.load or not hasattr(np, name))]
    yield table("Functions", ("Call", "Gives"), functions(own))
    numerical = tfc.linalg, tfc.sparse, tfc.sparse.linalg, tfc.fft, tfc.random, tfc.special
    for module in (*numerical, tfc.tree, tfc.debug, tfc.interop, tfc.distributed):
        members = ((name, getattr(module, name)) for name in sorted(module.__all__))
        yield table(
            f"`{module.__name__}`", ("Call", "Gives"), functions(x for x in members if inspect.isfunction(x[1]))
        )
    classes = [(name, c) for name, c in public if inspect.isclass(c) and c.__module__.startswith("tfc.")]
    rows = [
        (f"`{name}`", summary(c), " ".join(f"`{member}`" for member in sorted(vars(c)) if not member.startswith("_")))
        for name, c in classes
        if not issubclass(c, tfc.Error)
    ]
    yield table("Classes", ("Class", "Is", "Members"), rows)
    rows = [
        (f"`{name}`", " ".join(f"`{base.__name__}`" for base in c.__bases__), summary(c))
        for name, c in classes
        if issubclass(c, tfc.Error)
    ]
    yield table("Errors", ("Error", "Bases", "Means"), rows)


def _family(op):
    return op.type_rule.__module__.split(".")[3]


def _op_row(op):
    operands = (
        "*" * (p.kind is p.VAR_POSITIONAL) + p.name
        for p in op.signature.parameters.values()
        if p.kind is not p.KEYWORD_ONLY
    )
    attributes = ", ".join(f"`{name}`: {kind}" for name, kind in op.attribute_kinds.items())
    return f"`{op.name}({', '.join(operands)})`", attributes, summary(op.type_rule)


def dialect():
    for family, members in itertools.groupby(sorted(ops.REGISTRY.values(), key=_family), _family):
        rows = list(map(_op_row, members))
        yield table(f"Ops of `{family}`", ("Op", "Attributes", "Gives"), [row for row in rows if row[2]])
        if plain := [row[0] for row in rows if not row[2]]:
            yield f"\nThese are as in NumPy or C, element by element: {' '.join(plain)}.\n"
    yield table("Passes", ("Flag of `tfc opt`", "Does"), [(f"`--{name}`", p.summary) for name, p in PASSES.items()])
    rows = [(f"`--{name}[=TARGET[:ARCH]]`", summary) for name, summary in STAGES.items()]
    yield table("Stages of the back end", ("Last flag of `tfc opt`", "Runs the stages up to the one that will"), rows)


def pages():
    for write in (api, dialect):
        page = Path(__file__).with_name(f"{write.__name__}.md")
        yield page, page.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(write())
    irdl = runpy.run_path(str(Path(__file__).with_name("irdl.py")))
    yield Path(__file__).with_name("tfc.irdl.mlir"), irdl["definition"]()


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text, encoding="utf-8")
