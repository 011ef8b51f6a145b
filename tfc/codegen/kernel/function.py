"""A kernel as a function: the buffers and sizes that it takes, and one launch of it."""

from __future__ import annotations

from dataclasses import dataclass, field

from tfc.codegen.kernel.code import I32, I64, Code, Register
from tfc.codegen.views import Buffer
from tfc.ir import dims
from tfc.ir.dims import Atom, Dim
from tfc.ir.errors import LimitError

# IREE's limit on the 32-bit parameters of a dispatch.
_MAX_WORDS = 64
# Whole sizes are passed while they take fewer words than this. After that, only their symbols are.
_WHOLE_SIZE_WORDS = 36
# Loops over sizes up to this are worth unrolling. Larger sizes are parameters, so that kernels are shared.
_MAX_INLINED = 32


@dataclass(frozen=True)
class Launch:
    """A kernel and what it is given. The buffers come first, inputs then outputs, and then the parameters."""

    source: str
    workgroups: Dim
    inputs: list[Buffer]
    outputs: list[Buffer]
    parameters: list[tuple[Dim, str]]
    work: Dim
    # Private functions that `source` calls, by name.
    helpers: dict[str, str] = field(default_factory=dict)


class Kernel(Code):
    """The name of the function is left as `@KERNEL`, so that equal kernels have equal text."""

    def __init__(self, inputs: list[Buffer], outputs: list[Buffer]) -> None:
        super().__init__()
        self.inputs = inputs
        self.outputs = outputs
        self._parameters: dict[Dim, Register] = {}
        self._words = 0

    def binding(self, buffer: Buffer) -> str:
        return f"%buffer{[*self.inputs, *self.outputs].index(buffer)}"

    def size(self, dim: Dim) -> Register:
        has_room = self._words < _WHOLE_SIZE_WORDS or dim in self._parameters
        if isinstance(dim, int) and (abs(dim) <= _MAX_INLINED or not has_room):
            return self.integer(dim)
        if has_room or len(dims.terms(dim)) > 1:
            return self._parameter(dim)
        ((monomial, coefficient),) = dims.terms(dim)
        total = self.integer(coefficient)
        for atom in monomial:
            total *= self._parameter(dims.of_atom(atom))
        return total

    def offset(self, dim: Dim) -> Register:
        """Always a parameter, so that the slices of one array share a kernel."""
        return self.integer(0) if dim == 0 else self._parameter(dim)

    def _parameter(self, dim: Dim) -> Register:
        if dim not in self._parameters:
            atom: Atom | None = dims.as_atom(dim)
            dtype = I32 if atom and atom.kind == "symbol" else I64
            self._parameters[dim] = Register(self, f"%size{len(self._parameters)}", dtype)
            self._words += dtype.itemsize // 4
            if self._words > _MAX_WORDS:
                raise LimitError("one op depends on too many symbolic sizes", "Make some of the sizes static.")
        return self._parameters[dim].astype(I64)

    def workgroup(self, what: str = "id") -> Register:
        """This workgroup's "id", or the "count" of them."""
        index = self.assign(f"stream.dispatch.workgroup.{what}[0] : index")
        return self.define(f"arith.index_castui {index} : index to i64", I64)

    def launch(self, attributes: str, workgroups: Dim, work: Dim, helpers: dict[str, str] | None = None) -> Launch:
        bindings = [f"{self.binding(buffer)}: !stream.binding" for buffer in (*self.inputs, *self.outputs)]
        sizes = [f"{register}: {register.type}" for register in self._parameters.values()]
        source = self.as_function(f"@KERNEL({', '.join(bindings + sizes)}) attributes {{{attributes}}}")
        parameters = [(dim, register.type) for dim, register in self._parameters.items()]
        return Launch(source, workgroups, self.inputs, self.outputs, parameters, work, helpers or {})
