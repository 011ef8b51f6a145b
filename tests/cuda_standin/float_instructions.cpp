// Float arithmetic and comparisons. Only what IEEE 754 defines is here: `.approx` and `.ftz` are refused.
#include <cmath>

#include "lanewise.h"

namespace {

#define FOR_FLOATS(...) for_float(s.take_type(), [&]<class T>(T) { return lanewise(s, __VA_ARGS__); })

// Halves are computed in doubles, which are wide enough that rounding twice does no harm.
template <class T>
auto wide(T a) {
  if constexpr (std::is_same_v<T, f16>) return f64(a);
  else return a;
}

template <class T>
constexpr BitsOf<T> SIGN = BitsOf<T>{1} << (BITS<T> - 1);

// Only doubles keep the sign and payload of a NaN. The narrower types give one with all bits set but the sign.
template <class T, class Exact>
T result(Exact value) {
  if constexpr (sizeof(T) == 8) return value;
  else return value != value ? from_bits<T>(SIGN<T> - 1) : T(value);
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return result<T>(a == b ? from_bits<T>(to_bits(a) | to_bits(b)) : a < b || b != b ? a : b);
}

template <class T>
T maximum(T a, T b) {
  return result<T>(a == b ? from_bits<T>(to_bits(a) & to_bits(b)) : a > b || b != b ? a : b);
}

Handler decode_min(Statement &s) {
  if (!s.take("NaN")) return FOR_FLOATS([](T a, T b) { return minimum(a, b); });
  return FOR_FLOATS([](T a, T b) { return a != a || b != b ? result<T>(NAN) : minimum(a, b); });
}

Handler decode_max(Statement &s) {
  if (!s.take("NaN")) return FOR_FLOATS([](T a, T b) { return maximum(a, b); });
  return FOR_FLOATS([](T a, T b) { return a != a || b != b ? result<T>(NAN) : maximum(a, b); });
}

Handler decode_fma(Statement &s) {
  if (!s.take_rounding()) return nullptr;
  return for_float(s.take_type(), [&]<class T>(T) -> Handler {
    s.expect_sources(3);
    return [](Warp &warp, const Instruction &instruction, Mask lanes) {
      using Fma = decltype([](T a, T b, T c) { return result<T>(std::fma(wide(a), wide(b), wide(c))); });
      apply_to_lanes<Fma, T, T, T, T>(warp, instruction, lanes, std::make_index_sequence<3>{});
      standin_counts.multiply_adds += std::popcount(lanes);
    };
  });
}

// With a NaN the plain tests are false, `ne` included, and those that end in u are true.
Handler decode_setp(Statement &s) {
  return for_float(s.take_type(), [&]<class T>(T) -> Handler {
    if (s.take("eq")) return comparison<T>(s, [](T a, T b) { return a == b; });
    if (s.take("ne")) return comparison<T>(s, [](T a, T b) { return a < b || a > b; });
    if (s.take("lt")) return comparison<T>(s, [](T a, T b) { return a < b; });
    if (s.take("le")) return comparison<T>(s, [](T a, T b) { return a <= b; });
    if (s.take("gt")) return comparison<T>(s, [](T a, T b) { return a > b; });
    if (s.take("ge")) return comparison<T>(s, [](T a, T b) { return a >= b; });
    if (s.take("equ")) return comparison<T>(s, [](T a, T b) { return !(a < b || a > b); });
    if (s.take("neu")) return comparison<T>(s, [](T a, T b) { return a != b; });
    if (s.take("ltu")) return comparison<T>(s, [](T a, T b) { return !(a >= b); });
    if (s.take("leu")) return comparison<T>(s, [](T a, T b) { return !(a > b); });
    if (s.take("gtu")) return comparison<T>(s, [](T a, T b) { return !(a <= b); });
    if (s.take("geu")) return comparison<T>(s, [](T a, T b) { return !(a < b); });
    if (s.take("num")) return comparison<T>(s, [](T a, T b) { return a == a && b == b; });
    if (s.take("nan")) return comparison<T>(s, [](T a, T b) { return a != a || b != b; });
    return nullptr;
  });
}

}  // namespace

void add_float_instructions(Decoders &decoders) {
  decoders["add"] = [](Statement &s) {
    s.take_rounding();
    return FOR_FLOATS([](T a, T b) { return result<T>(wide(a) + wide(b)); });
  };
  decoders["sub"] = [](Statement &s) {
    s.take_rounding();
    return FOR_FLOATS([](T a, T b) { return result<T>(wide(a) - wide(b)); });
  };
  decoders["mul"] = [](Statement &s) {
    s.take_rounding();
    return FOR_FLOATS([](T a, T b) { return result<T>(wide(a) * wide(b)); });
  };
  decoders["div"] = [](Statement &s) {
    return s.take_rounding() ? FOR_FLOATS([](T a, T b) { return result<T>(wide(a) / wide(b)); }) : nullptr;
  };
  decoders["rcp"] = [](Statement &s) {
    return s.take_rounding() ? FOR_FLOATS([](T a) { return result<T>(1 / wide(a)); }) : nullptr;
  };
  decoders["sqrt"] = [](Statement &s) {
    return s.take_rounding() ? FOR_FLOATS([](T a) { return result<T>(std::sqrt(wide(a))); }) : nullptr;
  };
  decoders["fma"] = decoders["mad"] = decode_fma;
  decoders["min"] = decode_min;
  decoders["max"] = decode_max;
  decoders["setp"] = decode_setp;
  decoders["neg"] = [](Statement &s) { return FOR_FLOATS([](u64 a) { return a ^ SIGN<T>; }); };
  decoders["abs"] = [](Statement &s) { return FOR_FLOATS([](u64 a) { return a & (SIGN<T> - 1); }); };
  // The sign comes from the first source, unlike in C.
  decoders["copysign"] = [](Statement &s) {
    return FOR_FLOATS([](u64 sign, u64 size) { return (sign & SIGN<T>) | (size & (SIGN<T> - 1)); });
  };
}
