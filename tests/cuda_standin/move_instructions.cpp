// Moves, selections and conversions.
#include <cmath>
#include <limits>

#include "lanewise.h"

namespace {

// In `mov.b64 d, {a, b}` and its inverse the first part is the lowest. The mode is the width of a part.
void pack(Warp &warp, const Instruction &instruction, Mask lanes) {
  const u32 width = instruction.mode;
  for_each_lane(lanes, [&](int lane) {
    u64 whole = 0;
    for (int part = instruction.elements; part--;)
      whole = whole << width | (warp.read(instruction.operands[1 + part])[lane] & ((u64{1} << width) - 1));
    warp.write(instruction.operands[0])[lane] = whole;
  });
}

void unpack(Warp &warp, const Instruction &instruction, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    u64 whole = warp.read(instruction.operands[instruction.elements])[lane];
    for (int part = 0; part < instruction.elements; part++)
      warp.write(instruction.operands[part])[lane] = whole >> part * instruction.mode;
  });
}

Handler decode_mov(Statement &s) {
  Type type = s.take_type();
  u32 parts = s.instruction.operand_count - 1;
  if (parts != 2 && parts != 4) return lanewise(s, [](u64 a) { return a; });
  s.instruction.elements = parts;
  s.instruction.mode = type.bits / parts;
  bool is_packing = s.shape[0] == 1;
  s.expect_operands({is_packing ? 1 : parts, is_packing ? parts : 1});
  return type.kind != 'b' ? nullptr : is_packing ? pack : unpack;
}

Handler decode_selp(Statement &s) {
  s.take_type();
  return lanewise(s, [](u64 a, u64 b, bool is_first) { return is_first ? a : b; });
}

template <u64 WINDOW>
Handler convert_address(Statement &s) {
  if (s.take("to")) return lanewise(s, [](u64 generic) { return generic - WINDOW; });
  return lanewise(s, [](u64 address) { return address + WINDOW; });
}

Handler decode_cvta(Statement &s) {
  Space space = s.take_space();
  if (!s.take("u64")) return nullptr;
  if (space == Space::SHARED) return convert_address<SHARED_WINDOW>(s);
  if (space == Space::LOCAL) return convert_address<LOCAL_WINDOW>(s);
  return space == Space::GLOBAL || space == Space::CONST ? convert_address<0>(s) : nullptr;
}

// Takes .rni, .rzi, .rmi or .rpi, which `nearbyint` then follows.
bool take_integer_rounding(Statement &s) {
  constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  int mode = s.take_one_of({"rni", "rzi", "rmi", "rpi"});
  if (mode >= 0) s.instruction.rounding = MODES[mode];
  return mode >= 0;
}

// It saturates. NaN gives the top bit alone if either type has 64 bits, and otherwise zero.
template <class To, class From>
To float_to_integer(From a) {
  using Limits = std::numeric_limits<To>;
  if (a != a) return sizeof(To) == 8 || sizeof(From) == 8 ? To(u64{1} << (BITS<To> - 1)) : 0;
  f64 whole = std::nearbyint(f64(a));
  return whole >= f64(Limits::max()) ? Limits::max() : whole <= f64(Limits::min()) ? Limits::min() : To(whole);
}

template <class To, class From>
Handler convert(Statement &s) {
  if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) {
    return take_integer_rounding(s) ? lanewise(s, [](From a) { return float_to_integer<To>(a); }) : nullptr;
  } else if constexpr (IS_FLOAT<From> && std::is_same_v<From, To>) {
    return take_integer_rounding(s) ? lanewise(s, [](From a) { return To(std::nearbyint(f64(a))); }) : nullptr;
  } else {
    bool may_be_inexact = IS_FLOAT<To> && (!IS_FLOAT<From> || sizeof(To) < sizeof(From));
    return s.take_rounding() == may_be_inexact ? lanewise(s, [](From a) { return To(a); }) : nullptr;
  }
}

template <class Make>
Handler for_number(Type type, Make make) {
  return type.kind == 'f' ? for_float(type, make) : for_integer_or_byte(type, make);
}

Handler decode_cvt(Statement &s) {
  Type to = s.take_type(), from = s.take_type();
  return for_number(to, [&]<class To>(To) {
    return for_number(from, [&]<class From>(From) { return convert<To, From>(s); });
  });
}

}  // namespace

void add_move_instructions(Decoders &decoders) {
  decoders["mov"] = decode_mov;
  decoders["selp"] = decode_selp;
  decoders["cvta"] = decode_cvta;
  decoders["cvt"] = decode_cvt;
}
