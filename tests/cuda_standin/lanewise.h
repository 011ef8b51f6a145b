// Makes a handler from a function of one lane's values, and picks the C++ type for a PTX one.
#pragma once
#include <bit>
#include <type_traits>
#include <utility>

#include "statement.h"
#include "warp.h"

template <class T>
constexpr bool IS_FLOAT = std::is_floating_point_v<T> || std::is_same_v<T, f16>;
template <class T>
constexpr u32 BITS = 8 * sizeof(T);
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, u64, std::conditional_t<sizeof(T) == 4, u32, u16>>;

template <class T>
inline T from_bits(u64 bits) {
  if constexpr (std::is_same_v<T, bool>) return bits & 1;
  else if constexpr (IS_FLOAT<T>) return std::bit_cast<T>(BitsOf<T>(bits));
  else return T(bits);
}

// A signed value extends its sign, as `ld` and `cvt` require where the register is wider than the type.
template <class T>
inline u64 to_bits(T value) {
  if constexpr (IS_FLOAT<T>) return std::bit_cast<BitsOf<T>>(value);
  else return u64(value);
}

template <class Function, class Result, class... Sources, size_t... I>
inline void apply_to_lanes(Warp &warp, const Instruction &instruction, Mask lanes, std::index_sequence<I...>) {
  u64 *result = warp.write(instruction.operands[0]);
  const u64 *sources[] = {warp.read(instruction.operands[I + 1])...};
  auto apply = [&](int lane) { result[lane] = to_bits<Result>(Function{}(from_bits<Sources>(sources[I][lane])...)); };
  if (lanes != ALL_LANES) return for_each_lane(lanes, apply);
#pragma GCC ivdep  // The result may be a source too, but lanes never mix.
  for (int lane = 0; lane < WARP_SIZE; lane++) apply(lane);
}

template <class Function, class Result, class... Sources>
Handler lanewise(Statement &statement, Result (Function::*)(Sources...) const) {
  statement.expect_sources(sizeof...(Sources));
  return [](Warp &warp, const Instruction &instruction, Mask lanes) {
    apply_to_lanes<Function, Result, Sources...>(warp, instruction, lanes, std::index_sequence_for<Sources...>{});
  };
}

// The parameters of the function, a lambda with no captures, give the number and the types of the sources.
template <class Function>
Handler lanewise(Statement &statement, Function) {
  return lanewise(statement, &Function::operator());
}

// Each of these calls `make` with a value of the C++ type, or returns null for a type of another kind.
template <class Make>
Handler for_integer(Type type, Make make) {
  if (type.kind == 'f' || type.bits < 16) return nullptr;
  if (type.kind == 's') return type.bits == 64 ? make(s64{}) : type.bits == 32 ? make(s32{}) : make(s16{});
  return type.bits == 64 ? make(u64{}) : type.bits == 32 ? make(u32{}) : make(u16{});
}

template <class Make>
Handler for_integer_or_byte(Type type, Make make) {
  if (type.bits == 8) return type.kind == 's' ? make(s8{}) : make(u8{});
  return for_integer(type, make);
}

template <class Make>
Handler for_float(Type type, Make make) {
  if (type.kind != 'f') return nullptr;
  return type.bits == 64 ? make(f64{}) : type.bits == 32 ? make(f32{}) : make(f16{});
}

// `setp` may combine its result with a further predicate.
template <class T, class Test>
Handler comparison(Statement &s, Test) {
  int combine = s.take_one_of({"and", "or", "xor"});
  if (combine < 0) return lanewise(s, [](T a, T b) -> bool { return Test{}(a, b); });
  s.expect_sources(3);
  s.instruction.mode = combine;
  return [](Warp &warp, const Instruction &instruction, Mask lanes) {
    const Slot *operands = instruction.operands;
    for_each_lane(lanes, [&](int lane) {
      bool holds = Test{}(from_bits<T>(warp.read(operands[1])[lane]), from_bits<T>(warp.read(operands[2])[lane]));
      bool other = warp.read(operands[3])[lane] & 1;
      const bool combined[] = {holds && other, holds || other, holds != other};
      warp.write(operands[0])[lane] = combined[instruction.mode];
    });
  };
}
