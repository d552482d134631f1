"""Indices that go wrong in registers: one beyond an array that is kept there, and one that wraps at 32 bits.

Either makes a result undefined, and so counts only once that is used: compilers compute both ahead of the
branch that guards them.
"""

from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled
from wavetank.native.primitives import below, lowest_bit
from wavetank.sanitizer.shadow import bounds, undefined
from wavetank.sanitizer.shadow.bounds_state import Role, Rule
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, WaveShadow, exec_of, values_of
from wavetank.semantics.state import Wave
from wavetank.toolchain.provenance.facts import Formula

_DWORD = 1 << 32
_SIGN = 1 << 31


@compiled
def before(c: Checker, wave_shadow: WaveShadow) -> None:
    """For an instruction with the trait INDEX, whose results may replace its sources."""
    rule = c.bounds.rules[c.index]
    if rule.role == Role.TEST:
        _test(c, wave_shadow, rule)
    else:
        c.bounds.wrapped = _wrapping_lanes(c, wave_shadow.wave, rule)


@compiled
def after(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """For an instruction with the trait BOUNDED."""
    rule = c.bounds.rules[c.index]
    if rule.role == Role.ACCESS:
        bounds.check_access(c, wave_shadow, info, rule)
    elif rule.role == Role.STEP:
        _undefine(c, wave_shadow, rule, c.bounds.wrapped, 0)
    elif rule.role == Role.SELECT:
        slots = bounds.slots_of(c, wave_shadow)
        _undefine(c, wave_shadow, rule, slots[rule.slot], slots[rule.slot + 1])
    elif rule.role == Role.MOVE:
        m0 = wave_shadow.wave.sgpr[Scalar.M0]
        dword = (_signed(m0, 8) if rule.is_signed else _signed(m0, 32)) + rule.bias
        _undefine(c, wave_shadow, rule, 0 if below(dword, rule.count) else -1, dword // rule.scale)
    elif rule.role == Role.CALL:
        bounds.call(c, wave_shadow, rule)
    else:
        bounds.enter(c, wave_shadow, rule)


@compiled
def _signed(value: int, bits: int) -> int:
    return value << 64 - bits >> 64 - bits


@compiled
def _undefine(c: Checker, wave_shadow: WaveShadow, rule: Rule, lanes: int, index: int) -> None:
    if not lanes:
        return
    origin = undefined.origin_at(c, undefined.IN_NO_ARRAY, index & _DWORD - 1) | undefined.COMPUTED
    lanes = lanes & exec_of(wave_shadow.wave) if rule.result >= FIRST_VGPR else 1
    for register in range(rule.result, rule.result + rule.result_count):
        left = lanes
        while left:
            undefined.set_bits(wave_shadow, register, lowest_bit(left), undefined.ALL, origin)
            left &= left - 1
        bounds.claim(wave_shadow, register, lanes, origin)


@compiled
def _test(c: Checker, wave_shadow: WaveShadow, rule: Rule) -> None:
    """Leave for each array's selects the lanes whose index is beyond it, and the first such index."""
    wave, slots = wave_shadow.wave, bounds.slots_of(c, wave_shadow)
    values = values_of(wave, rule.sources[0])
    for number in range(rule.first, rule.first + rule.count):
        binding = c.bounds.bindings[number]
        if rule.sources[0] >= FIRST_VGPR:
            lanes = bounds.lanes_beyond(values.address, exec_of(wave), -binding.bias, binding.value - 1)
        else:
            lanes = 0 if below(values[0] + binding.bias & _DWORD - 1, binding.value) else -1
        slots[binding.slot] = lanes
        if lanes:
            slots[binding.slot + 1] = values[lowest_bit(lanes)] + binding.bias


@compiled
def _source(wave: Wave, rule: Rule, position: int, lane: int) -> int:
    register = rule.sources[position]
    if register < 0:
        return rule.constants[position]
    return values_of(wave, register)[lane if register >= FIRST_VGPR else 0]


@compiled
def _all_bits(wave: Wave, rule: Rule, position: int) -> int:
    """No lane's source is larger."""
    if rule.sources[position] < FIRST_VGPR:
        return _source(wave, rule, position, 0)
    values, found = values_of(wave, rule.sources[position]), 0
    for lane in range(wave.lane_count):
        found |= values[lane]
    return found


@compiled
def _wrapping_lanes(c: Checker, wave: Wave, rule: Rule) -> int:
    if not rule.is_signed and c.bounds.largest <= _DWORD:
        return 0
    a, b = _all_bits(wave, rule, 0), _all_bits(wave, rule, 1)
    if rule.formula <= Formula.PRODUCT_I24 and a.bit_length() + b.bit_length() < 32 and a | b < 1 << 23:
        return 0
    if rule.formula == Formula.SHIFT and a.bit_length() + b < 32:
        return 0
    lanes, found = exec_of(wave) if rule.result >= FIRST_VGPR else 1, 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        found |= _wraps(c, wave, rule, lane) << lane
    return found


@compiled
def _wraps(c: Checker, wave: Wave, rule: Rule, lane: int) -> bool:
    a, b = _source(wave, rule, 0, lane), _source(wave, rule, 1, lane)
    if rule.formula == Formula.PRODUCT_U24:
        a, b = a & 0xFFFFFF, b & 0xFFFFFF
    elif rule.formula == Formula.PRODUCT_I24:
        a, b = _signed(a, 24) & _DWORD - 1, _signed(b, 24) & _DWORD - 1
    elif rule.formula == Formula.SHIFT:
        b = 1 << (b & 31)
    elif rule.formula == Formula.SHIFTED_SUM:
        a, b = a + b & _DWORD - 1, 1 << (_source(wave, rule, 2, lane) & 31)
    product = _signed(a, 32) * _signed(b, 32)
    if rule.is_signed:
        a, b, wraps = _signed(a, 32), _signed(b, 32), not below(product + _SIGN, _DWORD)
    else:
        # Unsigned arithmetic may wrap, and subtracts that way. It is a bug if the whole number would have
        # been an index into some buffer.
        is_sum = rule.formula == Formula.SUM
        subtracts = b >= _SIGN if is_sum else -_SIGN <= product < 0
        wraps = not subtracts and _DWORD <= (a + b if is_sum else a * b) < c.bounds.largest // rule.scale
    if wraps and not c.bounds.operands[rule.slot]:
        c.bounds.operands[rule.slot], c.bounds.operands[rule.slot + 1] = a, b
    return wraps
