"""The example of VUMPS, against the closed form of the chain's energy."""

import numpy as np
import pytest
import scipy.special
import vumps


def closed_form(field):
    """The energy per site and its derivative, as elliptic integrals."""
    parameter = 4 * field / (1 + field) ** 2
    first, second = scipy.special.ellipk(parameter), scipy.special.ellipe(parameter)
    return np.array([2 * (1 + field) * second, ((field + 1) * second + (field - 1) * first) / field]) / -np.pi


def test_one_compile_finds_the_energy_and_its_slope_in_both_phases(capsys):
    for bond, fields in ((8, [0.5]), (16, [0.9, 1.5])):
        vumps.main(["--bond", str(bond), "--field", *map(str, fields)])
        _, *rows, _, compiles = capsys.readouterr().out.splitlines()
        for field, row in zip(fields, rows, strict=True):
            _, energy, energy_error, slope, slope_error = map(float, row.split())
            assert [energy, slope] == pytest.approx(closed_form(field), abs=1e-9)
            assert [energy_error, slope_error] == pytest.approx([0, 0], abs=1e-9)
        assert compiles == "compiles: 1"
