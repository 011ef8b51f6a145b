"""The array, and a subclass for each way in which ops on it are recorded."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tfc.frontend.core import dlpack, gpu_dlpack
from tfc.frontend.core.attempts import ask_for_value, is_describing, is_in_block
from tfc.frontend.core.callers import is_asked_by_user, is_text_computed_with
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.journal import unrepeatable
from tfc.frontend.core.nodes import is_recording
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_trace, escaped, specialize
from tfc.ir.errors import DTypeError, ShapeError, TracerError, UnsupportedError
from tfc.ir.types import TensorType
from tfc.runtime.device import CPU, Device, find_device
from tfc.runtime.gpu import Resident

_SOME_VALUE = "<a traced value>"
_CONVERSIONS = ("a NumPy array", "a Python number")
_FILL_HINT = (
    "Use NumPy's or tfc's functions on it, or make the argument static. "
    "Where tfc has no source of a function, join values with np.stack, and make arrays with like=x."
)
_CHOICE_HINT = (
    "tfc converts if, while and for in your functions, given their source, but not in generators, properties or "
    "operators. Elsewhere use tfc.where or tfc.cond, or make the argument static."
)
_OTHER_HINT = "Use NumPy's or tfc's functions on it, or make the argument static."
_CONDITION = "the condition of an if or a while"
_HINTS = {**dict.fromkeys(_CONVERSIONS, _FILL_HINT), _CONDITION: _CHOICE_HINT}


class Array(Operators):
    """An array that changes in place and has views, as NumPy's does. Make one with `tfc.asarray`.

    Its data is on the host or on a device. A weak array stands for a Python number, and promotes like one. An array
    with no device of its own, such as `tfc.zeros` gives, is on the CPU but goes along with arrays on any device.
    """

    # A write can turn an array into one of another subclass, so all of them have the same slots.
    __slots__ = (
        *("_host", "_resident", "_value", "_trace", "_type", "_is_weak", "_device"),  # Its present value.
        *("_place", "_strides", "_born", "__weakref__"),
    )

    def __init__(
        self,
        data: np.ndarray | Resident | None,
        value: Any = None,
        trace: Any = None,
        is_weak: bool = False,
        device: Device | None = None,
    ) -> None:
        """Only the subclasses have a `trace`, and a `value` in it."""
        self._host: Any = None if type(data) is Resident else data
        self._resident: Resident | None = data if type(data) is Resident else None
        self._value, self._trace = value, trace
        self._is_weak, self._device = is_weak, device
        # Where it lies in a memory, once it has views or has been changed.
        self._place: Any = None
        # Those that NumPy's array would have. None is row-major order, or without axes, an immutable scalar.
        self._strides: Any = None
        # The serial of the trace in which it was made.
        self._born: int = current.serial if (current := current_trace()) else 0
        if value is not None:
            self._type: TensorType = value.type
        elif isinstance(data, (np.ndarray, Resident)):
            self._type = tuple.__new__(TensorType, (data.dtype, data.shape))  # In half the time of its constructor.
        else:
            raise DTypeError("tfc.Array is not a constructor", "Call tfc.asarray(x).")

    def _snapshot(self) -> Array:
        """A new array of the present value. No data is copied until one of the two is changed."""
        host, x = self._host, object.__new__(type(self))
        x._host, x._resident = host, self._resident
        x._value, x._trace = self._value, self._trace
        x._type, x._is_weak, x._device = self._type, self._is_weak, self._device
        x._place = x._strides = None
        x._born = current.serial if (current := current_trace()) else 0
        return x

    @property
    def _is_scalar(self) -> bool:
        return self._strides is None and not self._type.shape

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        if not self._type.shape and name in ("add", "multiply") and self._is_scalar:
            is_repetition = name == "multiply" and self.dtype.kind in "iu"
            if (self._is_weak or is_repetition) and any(type(x) in (list, tuple) for x in operands):
                return NotImplemented  # [0] * n is Python's.
        return Operators._apply_operator(name, operands)

    def _stands_for(self) -> type:
        if self._trace is None and current_trace() is None:
            return type(self)
        if self._is_weak:
            return type(self.dtype.type(0).item())
        return self.dtype.type if self._is_scalar else np.ndarray

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """To `isinstance` in the user's code, a traced value is what NumPy would have given."""
        is_plain = self._trace is None and current_trace() is None
        return type(self) if is_plain or not is_asked_by_user() else self._stands_for()

    @property
    def _data(self) -> np.ndarray | None:
        """The elements on the host. They are copied from a GPU when they are first needed."""
        unrepeatable()
        if self._host is None and self._resident is not None:
            data = self._resident.queue.download(self._resident)
            if self._resident.owner is not None:  # Its owner may change it.
                return data
            self._host = data
        return self._host

    def _copy_of_data(self) -> np.ndarray | Resident:
        """For an array whose memory another library may change."""
        if self._host is None and self._resident is not None:
            return gpu_dlpack.copy_of(self._resident)
        return np.array(self._host)

    def _for_call_on(self, device: Device) -> np.ndarray | Resident:
        if device is CPU:
            return self._concrete("an argument") if self._host is None or self._trace else self._host
        if self._resident is None or self._resident.queue is not device.gpu_queue():
            self._resident = device.gpu_queue().upload(self._concrete("an argument"))
        return self._resident

    @property
    def device(self) -> Device:
        return self._device or CPU

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Array:
        """This array on a device of `tfc.devices()`, or on one that is named, as in "vulkan" or "cuda:1"."""
        place = find_device(device)
        if place is self._device:
            return self
        data, is_shared = self._known("moved to a device"), self._place is not None and self._place.memory.exports
        moved = type(self)(np.array(data) if is_shared else data, self._value, self._trace, device=place)
        if self._trace:
            return moved
        there = moved._for_call_on(place)  # Only the device's copy is kept.
        if isinstance(there, Resident):
            there.queue.finish_uploads()
        return Array(there, device=place)

    @property
    def dtype(self) -> np.dtype:
        return self._type.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Integers, and a `DimExpr` for each size that is known only at run time."""
        if self._trace is None or self._host is not None:
            return self._type.shape
        self._check_alive()
        return tuple(map(as_size, self._type.shape))

    @property
    def ndim(self) -> int:
        return len(self._type.shape)

    @property
    def size(self) -> Any:
        return as_size(self._type.size)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    if TYPE_CHECKING:  # `frontend.numpy.methods` adds NumPy's methods and properties.
        __getitem__: Any
        __setitem__: Any
        __array__: Any

        def __getattr__(self, name: str) -> Any: ...

    def resize(self, *_: Any, **__: Any) -> None:
        """Refused: an array keeps its number of elements."""
        raise UnsupportedError("a tfc.Array cannot be resized in place", "Write x = np.resize(x, shape), or pad it.")

    def __len__(self) -> int:
        if not self.ndim:
            raise DTypeError(f"the scalar {self._type} has no length")
        return specialize(self._type.shape[0])

    def __iter__(self) -> Iterator[Array]:
        if not self.ndim:
            raise DTypeError(f"the scalar {self._type} cannot be iterated over")
        # `np.iterable` asks for no item, and so needs no length.
        return (self[i] for length in map(len, [self]) for i in range(length))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        if self._data is None:
            if self._is_weak and not is_describing() and is_text_computed_with():
                self._known("text")
            return f"Array(traced {self._type})"
        text = np.array2string(self._data, separator=", ", prefix="Array(")
        notes = f", device={self.device}" * (self.device is not CPU) + ", traced" * bool(self._trace)
        return f"Array({text}, dtype={self.dtype}{notes})"

    def __str__(self) -> str:
        if self._data is None and is_describing():
            return _SOME_VALUE
        if self._data is None and not ((self._is_weak or is_in_block()) and is_text_computed_with()):
            return repr(self)
        return str(self._known("text"))

    def __format__(self, spec: str) -> str:
        if self._data is None and is_describing():
            return _SOME_VALUE
        return (
            format(self._known("a formatted number"), spec)
            if spec or ((self._is_weak or is_in_block()) and is_text_computed_with())
            else str(self)
        )

    def _check_alive(self) -> None:
        """Raises if its trace has ended."""

    def _known(self, use: str) -> np.ndarray:
        """The data, for a use through which no derivative flows."""
        return self._data  # type: ignore[return-value]

    def _concrete(self, use: str) -> np.ndarray:
        """The data, for a use through which a derivative should flow, and cannot."""
        return self._known(use)

    def _leaving(self, use: str) -> np.ndarray:
        """The data, for a conversion that Python or NumPy may make unasked."""
        return self._concrete(use)

    def _only(self, data: np.ndarray) -> Any:
        if data.size != 1:
            raise ShapeError(f"{self._type} is not one number", "Reduce it first, with .any(), .all() or .sum().")
        return data.item()

    def __bool__(self) -> bool:
        return bool(self._only(self._known(_CONDITION)))

    def __int__(self) -> int:
        return int(self._only(self._known("a Python int")))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise DTypeError(f"{self._type} is not an integer scalar")
        return int(self)

    def __float__(self) -> float:
        return float(self._only(self._leaving("a Python number")))

    def __complex__(self) -> complex:
        return complex(self._only(self._leaving("a Python number")))

    def item(self, *index: Any) -> Any:
        """The only element, or the one at a flat position or at a position on each axis."""
        if index:
            key = index if len(index) > 1 else index[0]
            return (self if isinstance(key, tuple) else self.flat)[key].item()
        return self._only(self._concrete("a Python number"))

    def tolist(self) -> Any:
        return self._concrete("a list").tolist()

    def __dlpack__(
        self, /, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        options = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
        if self.device is CPU:
            return dlpack.exported(self.__array__(), **options)
        value = Array(self._leaving("a DLPack tensor"), device=self.device) if self._trace else self
        if gpu_dlpack.goes_to_host(self.device, stream, dl_device, copy):
            return dlpack.exported(self.__array__(), **options | {"copy": True})
        return gpu_dlpack.exported(value._for_call_on(self.device), max_version, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        if self._trace:
            self._concrete("a DLPack tensor")
        return gpu_dlpack.dlpack_device(self.device)

    def __deepcopy__(self, memo: Any) -> Array:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._concrete("a pickle"), self._is_scalar)

    def block_until_ready(self) -> Array:
        """Calls are synchronous. This is here for code that is shared with JAX."""
        return self


def on_host(data: np.ndarray, device: Device | None) -> Array:
    """As `Array(data, device=device)`, in half the time."""
    x = object.__new__(Array)
    x._host, x._device, x._is_weak = data, device, False
    x._type = tuple.__new__(TensorType, (data.dtype, data.shape))
    x._resident = x._value = x._trace = x._place = x._strides = None
    x._born = current.serial if (current := current_trace()) else 0
    return x


def _unpickled(data: np.ndarray, is_scalar: bool) -> Array:
    x = Array(data.copy())
    x._strides = None if is_scalar or data.ndim else ()
    return x


# Stored pickles know this module by that name, wherever it lies.
_unpickled.__module__ = "tfc.frontend.array"
sys.modules[_unpickled.__module__] = sys.modules[__name__]


def _without_value(x: Array, use: str, hint: str, origin: str = "") -> TracerError:
    return TracerError(f"a traced {x._type}{origin} has no value yet, so it cannot be {use}", hint)


class Tracer(Array):
    """A value of the IR in a trace. Under `grad` outside `jit` it has data too."""

    __slots__ = ()

    def __hash__(self) -> int:
        """An integer argument may be a key."""
        if not self._is_scalar:
            raise TypeError("unhashable type: 'Array'")
        return hash(self._concrete("a key").item())

    def _origin(self) -> str:
        source = self._value.producer and self._value.producer.source
        return f" (made at {source.file}:{source.line})" if source else ""

    def _check_alive(self) -> None:
        if (trace := current_trace()) is None or not trace.is_within(self._trace):
            raise escaped(f"a traced {self._type}{self._origin()}", self._trace.name)

    def _known(self, use: str) -> np.ndarray:
        self._check_alive()
        if self._data is None:
            ask_for_value(self)
            raise _without_value(self, use, _HINTS.get(use, _OTHER_HINT), self._origin())
        return self._data

    def _concrete(self, use: str) -> np.ndarray:
        self._known(use)
        raise TracerError(
            f"making {use} of a {self._type} that is being differentiated would drop its derivative",
            "Use tfc's or NumPy's functions on it as it is, or pass it through tfc.stop_gradient first.",
        )


class TracedTensor(Array):
    """A lazy array: a node of a graph, which `eval` compiles. Make leaves with `tfc.traced` and `tfc.placeholder`."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"TracedTensor({self._type})"

    def _known(self, use: str) -> np.ndarray:
        raise _without_value(self, use, "Call its eval().")


class Variable(Array):
    """An array that is computed at once, and recorded for `backward`. Make leaves with `tfc.variable`."""

    __slots__ = ()

    def __repr__(self) -> str:
        text = np.array2string(self._known("shown"), separator=", ", prefix="Variable(")
        return f"Variable({text}, dtype={self.dtype})"

    def _leaving(self, use: str) -> np.ndarray:
        if is_recording.get():
            raise TracerError(
                f"making {use} of a variable {self._type} would drop its derivative",
                "Use tfc's or NumPy's functions on it, such as np.stack. To read it, call .item() or .detach().",
            )
        return self._known(use)
