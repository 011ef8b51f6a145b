"""The steps that go along a line: the products of a convolution, and what makes a complex transform a real one."""

from __future__ import annotations

from collections.abc import Iterator

from tfc.codegen.cpu.fourier.butterflies import conjugate, minus, plus, times
from tfc.codegen.cpu.fourier.moves import Lines
from tfc.codegen.cpu.fourier.steps import Step
from tfc.codegen.cpu.fourier.subroutines import FourierCode
from tfc.codegen.cpu.fourier.tables import FINE_ROOTS
from tfc.codegen.emit.numbers import Complex, partwise
from tfc.codegen.emit.register import Operand, Register, select


def _points(code: FourierCode, share: tuple[Register, Register], is_dense: Register) -> Iterator[tuple[Register, int]]:
    """Each point with a number of lanes: whole vectors where the line `is_dense`, and then single ones."""
    start, stop = share
    middle = select(is_dense, start + ((stop - start) & -code.lanes), start)
    for point in code.range(start, middle, code.lanes):
        yield point, code.lanes
    for point in code.range(middle, stop):
        yield point, 1


def _is_dense(code: FourierCode, line: Lines) -> Register:
    return (line.step == code.dtype.itemsize) & (line.to_imag == code.real.itemsize)


def _load(code: FourierCode, line: Lines, point: Operand, lanes: int = 1) -> Complex:
    if lanes > 1:
        return (code.numbers_at(line.address) + point).load(lanes)
    address = line.address + point * line.step
    return Complex(code.reals_at(address).load(), code.reals_at(address + line.to_imag).load())


def _store(code: FourierCode, line: Lines, point: Operand, value: Complex) -> None:
    """The parts of a result are always adjacent."""
    code.numbers_at(line.address + point * line.step).store(value)


def _reversed(value: Complex) -> Complex:
    lanes = value.real.lanes
    return partwise(lambda part: part.shuffle(part, range(lanes)[::-1]), value)


def _from_real(code: FourierCode, real: Register) -> Complex:
    return Complex(real, code.constant(0, code.real, real.lanes))


def multiply(code: FourierCode, *given: Register) -> None:
    """One line of `length` points by the table. Zeros follow, up to `count` points."""
    step = Step(code, *given)
    source, destination, settings = step.source, step.destination, step.settings
    sign, real_scale, imag_scale = map(code.factor, settings[-3:])
    is_dense = _is_dense(code, source) & _is_dense(code, destination)
    for point, lanes in _points(code, step.share_of(settings.length, code.lanes), is_dense):
        x = _load(code, source, point, lanes)
        y = times(Complex(x.real, x.imag * sign), (code.numbers_at(settings.table) + point).load(lanes))
        _store(code, destination, point, Complex(y.real * real_scale, y.imag * imag_scale))
    for point, lanes in _points(
        code, step.share_of(settings.count - settings.length, code.lanes), destination.step > 0
    ):
        _store(code, destination, settings.length + point, _from_real(code, code.constant(0, code.real, lanes)))


def pair_frequencies(code: FourierCode, *given: Register, inverse: bool) -> None:
    """From the transform of `x[0::2] + 1j * x[1::2]`, of `length` points, to that of the real `x`, or back."""
    step = Step(code, *given)
    half, settings = step.settings.length, step.settings
    fine, coarse = code.numbers_at(settings.fine_roots), code.numbers_at(settings.coarse_roots)
    share = step.share_of(half >> 1, code.lanes)
    for source, destination in step.each_line():
        with code.when(step.is_first_part):
            a, b = _load(code, source, 0)
            if inverse:
                b = _load(code, source, half).real
                _store(code, destination, 0, Complex(a + b, a - b))
            else:
                _store(code, destination, 0, _from_real(code, a + b))
                _store(code, destination, half, _from_real(code, a - b))
        for i, lanes in _points(code, share, _is_dense(code, source)):
            low, high = i + 1, half - i - lanes
            x, y = _load(code, source, low, lanes), conjugate(_reversed(_load(code, source, high, lanes)))
            if not inverse:
                x, y = (partwise(lambda part: part * 0.5, z) for z in (x, y))
            root = times((fine + (i & FINE_ROOTS - 1)).load(lanes), coarse[i >> FINE_ROOTS.bit_length() - 1])
            even, odd = plus(x, y), times(minus(x, y), Complex(root.imag, root.real if inverse else -root.real))
            _store(code, destination, low, plus(even, odd))
            _store(code, destination, high, _reversed(conjugate(minus(even, odd))))


def widen_reals(code: FourierCode, *given: Register) -> None:
    step = Step(code, *given)
    share = step.share_of(step.settings.length, code.lanes)
    for source, destination in step.each_line():
        for point, lanes in _points(code, share, source.step == code.real.itemsize):
            real = code.reals_at(source.address + point * source.step).load(lanes)
            _store(code, destination, point, _from_real(code, real))


def keep_reals(code: FourierCode, *given: Register) -> None:
    step = Step(code, *given)
    share = step.share_of(step.settings.length, code.lanes)
    for source, destination in step.each_line():
        for point, lanes in _points(code, share, _is_dense(code, source)):
            (code.reals_at(destination.address) + point).store(_load(code, source, point, lanes).real)


def copy_half(code: FourierCode, *given: Register, mirrors: bool) -> None:
    """Of a spectrum of an odd `length`, whose frequency 0 is real. If it `mirrors`, it adds the other half."""
    step = Step(code, *given)
    length = step.settings.length
    share = step.share_of(length >> 1, code.lanes)
    for source, destination in step.each_line():
        with code.when(step.is_first_part):
            _store(code, destination, 0, _from_real(code, _load(code, source, 0).real))
        for i, lanes in _points(code, share, _is_dense(code, source)):
            _store(code, destination, i + 1, x := _load(code, source, i + 1, lanes))
            if mirrors:
                _store(code, destination, length - i - lanes, _reversed(conjugate(x)))
