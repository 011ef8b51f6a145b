"""Every error of tfc. Each also derives from the built-in that NumPy would raise."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from tfc.ir.source import SourceLine, user_line


class Error(Exception):
    """What was found (`message`), the user's line (`where`) and a way out (`hint`)."""

    def __init__(self, message: str, hint: str = "", where: SourceLine | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.where = where or user_line()
        self._is_placed = where is not None

    def place_at(self, source: SourceLine | None) -> None:
        """Blame the line of an op, unless an op inside it has been blamed already."""
        if source is not None and not self._is_placed:
            self.where, self._is_placed = source, True

    def __str__(self) -> str:
        return "\n  ".join(str(part) for part in (self.message, self.where, self.hint) if part)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.hint, self.where)


class ArgumentError(Error, ValueError):
    """An argument has a value that the function cannot use."""


class ShapeError(Error, ValueError):
    """Sizes or ranks do not fit together."""


class SignatureError(ShapeError):
    """The text of a signature or of a size is malformed."""


class SizeDivisionError(ShapeError, ZeroDivisionError):
    """A size was divided by zero."""


class AxisError(Error, np.exceptions.AxisError):
    """An axis is out of range, or repeated."""


class IndexingError(Error, IndexError):
    """An index is malformed or out of range."""


class DTypeError(Error, TypeError):
    """A value has a type that the function does not take."""


class NonIntegerIndexError(IndexingError, DTypeError):
    """An index is a float or a complex number."""


class RangeError(Error, OverflowError):
    """A Python integer does not fit the dtype that it must take."""


class Refusal(Error, TypeError):
    """NumPy would have gone on here."""

    def __init__(self, message: str, hint: str = "", where: SourceLine | None = None) -> None:
        super().__init__(message, hint, where)
        if (made := refusals.get()) is not None:
            made.append(self)


# While a function is traced, those that have been made.
refusals: ContextVar[list[Refusal] | None] = ContextVar("refusals", default=None)


class TracerError(Refusal):
    """Python needed a value or a size that is not known while tracing."""


class MismatchError(TracerError):
    """Depending on traced values, a variable has values that no one traced value can stand for."""

    # The loop that would carry them, which may take a step in Python first.
    loop: Any = None


class ReadOnlyError(Error, ValueError):
    """An array that is read-only was to be changed."""


class AliasError(Error, ValueError):
    """A change in place reaches an array that may share memory with another, in a way that tfc cannot follow."""


class EffectError(Error, RuntimeError):
    """A function draws random numbers or changes something outside it, where that cannot be repeated."""


class UnsupportedError(Refusal, NotImplementedError):
    """NumPy has this function or option, and tfc does not."""


class LinAlgError(Error, np.linalg.LinAlgError):
    """A factorisation or a solve failed."""


class ConvergenceError(Error, RuntimeError):
    """An iteration did not reach its tolerance."""


class NanError(Error, FloatingPointError):
    """Under `TFC_CHECK=nan`, a NaN that an op made has reached a result, or has failed a check."""


class CompileError(Error, RuntimeError):
    """A program could not be compiled."""


class IRError(CompileError):
    """MLIR text is malformed, or breaks a rule of the dialect."""


class DeviceError(Error, RuntimeError):
    """A device is missing, or cannot run the program."""


class AllocationError(DeviceError, MemoryError):
    """The device has no room for an array."""


class ArtifactError(Error, ValueError):
    """A compiled file or an array file cannot be read or written."""


class MissingFunctionError(ArtifactError, AttributeError, KeyError):
    """An artefact has no function of that name."""


class ModelError(Error, ImportError):
    """A model file is missing, fails when it is run, or has nothing to compile."""


class MissingPackageError(Error, ImportError):
    """An optional package is not installed."""


class SharingError(Error, BufferError):
    """`copy=False` was asked of memory that cannot be shared."""


class LimitError(Error, ValueError):
    """The input is past one of tfc's stated limits."""


class AdError(Error):
    """A derivative cannot be taken."""


class NonScalarGradError(AdError, TypeError):
    """`grad` was given a function whose result is not one number."""


class InactiveError(AdError, TypeError):
    """A derivative was requested for a value that has none."""


class IntegerGradError(InactiveError, DTypeError):
    """`grad` was requested of, or with respect to, an integer or a boolean."""


class MissingRuleError(AdError, NotImplementedError):
    """An op on the path of a derivative has no rule."""


class DuplicateRuleError(AdError, ValueError):
    """A rule set has a rule for that family and role already."""


class MalformedFamilyIdError(AdError, ValueError):
    """The name of an extension op is not of the form `vendor.name.v1`."""


class ActivityArityError(AdError, ValueError):
    """An activity mask has not one entry for each input, or for each output."""


class NotALeafError(AdError, ValueError):
    """A tensor that is computed from others stands where a leaf of the graph must."""


class ContextMismatchError(AdError, ValueError):
    """Variables of two contexts, or a variable and a lazy tensor, meet in one op."""


class NonLinearError(AdError, ValueError):
    """A function that is not linear was to be transposed."""


class CarefulFormNeeded(AdError):
    """The quick form of a derivative cannot be trusted at this point. Whoever runs it turns to another form."""


class LimitNeeded(CarefulFormNeeded):
    """Values of a factorisation are too close for the rules."""


class MasksNeeded(CarefulFormNeeded):
    """A derivative holds a NaN, which a zero that was not followed may have made."""


class GradientCheckError(AdError, AssertionError):
    """`check_grads` found a derivative that finite differences contradict."""


class RaisedError(Error):
    """Compiled code has reached a `raise` or a failing `assert`. It is also of the class that was raised."""

    def __init__(self, message: str, hint: str = "", where: SourceLine | None = None) -> None:
        """Not that of the other class, whose parameters may be any."""
        self.args, self.message, self.hint = (message,), message, hint
        self.where, self._is_placed = where or user_line(), where is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return _raised, (f"{type(self).__qualname__}: {self.message}", self.hint, self.where)


_raised_classes: dict[str, type[RaisedError]] = {}


def name_for_raising(kind: type[Exception]) -> str:
    """The message of a check for a `RaisedError` starts with this, and a colon."""
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    if name not in _raised_classes or not issubclass(_raised_classes[name], kind):
        members = {"__qualname__": name, "__module__": "builtins"}
        _raised_classes[name] = type(kind.__name__, (RaisedError, *[kind] * (kind is not Exception)), members)
    return name


def _raised(text: str, hint: str = "", where: SourceLine | None = None) -> Error:
    """In a process that has not traced the function, only Python's own classes are known."""
    name, _, message = text.partition(": ")
    if isinstance(kind := getattr(builtins, name, None), type) and issubclass(kind, Exception):
        name_for_raising(kind)
    return _raised_classes[name](message, hint, where) if name in _raised_classes else RaisedError(text, hint, where)


# The errors that compiled code can raise, by the name under which a guard stores them.
GUARD_ERRORS: dict[str, Callable[..., Error]] = {"RaisedError": _raised} | {
    error.__name__: error
    for error in (
        *(ArgumentError, ConvergenceError, IndexingError, LimitError, LinAlgError),
        *(AliasError, AllocationError, RangeError, ShapeError, SizeDivisionError),
        *(AdError, LimitNeeded, MasksNeeded),
    )
}
