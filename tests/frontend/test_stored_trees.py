"""Registered containers as arguments and results of artefacts."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_cli import command  # noqa: F401

import tfc

MODEL = """
import numpy as np, tfc

class Scaled:
    def __init__(self, values, options):
        self.values, self.options = values, options

tfc.register_pytree_node(Scaled, lambda x: ([x.values], x.options), lambda options, parts: Scaled(*parts, options))

@tfc.jit(signature=(Scaled("f64[n]", {"factor": 2.0}),))
def scale(x):
    return {"new": Scaled(x.values * x.options["factor"], ("done", [1, None]))}

@tfc.jit(signature=(Scaled("f64[n]", None),))
def shift(x):
    x.values = x.values + 1

@tfc.jit(signature="f64[n]")
def pieces(x):
    return tfc.ArrayList([x[:1], x[1:]])
"""
WITHOUT_THE_CLASS = """
import sys, numpy as np, tfc
(values,) = tfc.load("model.vmfb").scale((np.ones(2),))["new"]
assert values.tolist() == [2, 2] and "model" not in sys.modules
"""


def test_an_artefact_takes_and_gives_registered_classes(command):  # noqa: F811
    Path("model.py").write_text(MODEL)
    assert "returns: {'new': Scaled(f64[n])}" in command("compile", "model.py").output
    exec(MODEL, names := {})
    scaled, loaded = names["Scaled"], tfc.load("model.vmfb")
    result = loaded.scale(scaled(np.ones(3), {"factor": 2.0}))["new"]
    assert (type(result), result.values.tolist(), result.options) == (scaled, [2, 2, 2], ("done", [1, None]))
    loaded.shift(given := scaled(np.ones(2), None))
    assert given.values.tolist() == [2, 2]
    assert [x.tolist() for x in loaded.pieces(np.arange(3.0))] == [[0], [1, 2]]
    with pytest.raises(tfc.SignatureError, match=r"compiled for x as .*2\.0.*not as .*3\.0"):
        loaded.scale(scaled(np.ones(3), {"factor": 3.0}))
    subprocess.run([sys.executable, "-c", WITHOUT_THE_CLASS], check=True)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ('tfc.jit(lambda x: Scaled(x, object()), signature="f64[]")', "cannot give a Scaled"),
        ('tfc.jit(lambda x: x.values, signature=(Scaled("f64[]", lambda: 1),))', "could not tell the function"),
    ],
)
def test_a_static_part_that_is_no_plain_data_is_refused(command, function, words):  # noqa: F811
    Path("model.py").write_text(f"{MODEL}\nodd = {function}")
    assert words in command("compile", "model.py:odd").error
