"""What a back end provides, so that one of its kernels can run the launches of a loop's steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import Register
from tfc.codegen.plan.launch import Launch
from tfc.codegen.sizes import SizeCalculator


class Steps(ABC):
    # Of one kernel. LLVM's time grows faster than a kernel's length.
    max_buffers: int
    max_launches: int
    # The work that takes as long as a launch inside a kernel takes beside its own.
    per_launch: int
    # Up to this work a whole loop is not worth pausing: some milliseconds.
    short: int

    def __init__(self, code: Any) -> None:
        """`code` is that of the loop's kernel. It knows the `address_of` a buffer."""
        self.code = code

    @staticmethod
    def small_step(launches: int, reads: int) -> int | None:
        """The work of a step from which the host does better, if only the host can use the whole device."""
        return None

    @abstractmethod
    def load(self, address: Register, dtype: np.dtype) -> Register: ...

    @abstractmethod
    def store(self, address: Register, value: Register) -> None: ...

    @abstractmethod
    def copy(self, source: Register, destination: Register, dtype: np.dtype, count: Register) -> None: ...

    @abstractmethod
    def run(self, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        """All of the launch, on the buffers at those addresses."""

    @abstractmethod
    def finish(self) -> Source: ...


class Cell(NamedTuple):
    """A scalar in memory."""

    steps: Steps
    address: Register
    dtype: np.dtype

    def load(self) -> Register:
        return self.steps.load(self.address, self.dtype)

    def store(self, value: Register) -> None:
        self.steps.store(self.address, value)
