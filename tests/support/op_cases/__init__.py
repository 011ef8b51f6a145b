"""The table of op cases. One row buys every check in `test_op_table.py` and `test_stablehlo.py`."""

from support.op_cases import (
    elementwise,
    factorizations,
    fourier,
    indexing,
    linalg,
    measured,
    reduce,
    shape,
    sparse,
    special,
    transcendental,
)

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (
        elementwise,
        shape,
        reduce,
        linalg,
        special,
        transcendental,
        indexing,
        measured,
        factorizations,
        fourier,
        sparse,
    )
}
CASES = [case for cases in FAMILIES.values() for case in cases]
