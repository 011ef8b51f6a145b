// Integer arithmetic, logic and comparisons. The build has -fwrapv, so signed overflow wraps as it does in PTX.
#include <algorithm>

#include "lanewise.h"

namespace {

// The decoder of an instruction that has a type T and no other modifier.
#define FOR_INTEGERS(...) \
  [](Statement &s) { return for_integer(s.take_type(), [&]<class T>(T) { return lanewise(s, __VA_ARGS__); }); }

template <class T>
using Wide = std::conditional_t<std::is_signed_v<T>, std::conditional_t<sizeof(T) == 8, __int128, s64>,
                                std::conditional_t<sizeof(T) == 8, unsigned __int128, u64>>;

template <class T>
T high_product(T a, T b) {
  return Wide<T>(a) * b >> BITS<T>;
}

Handler decode_mul(Statement &s) {
  return for_integer(s.take_type(), [&]<class T>(T) -> Handler {
    if (s.take("lo")) return lanewise(s, [](T a, T b) -> T { return a * b; });
    if (s.take("hi")) return lanewise(s, [](T a, T b) { return high_product(a, b); });
    if (sizeof(T) < 8 && s.take("wide")) return lanewise(s, [](T a, T b) { return u64(a) * u64(b); });
    return nullptr;
  });
}

Handler decode_mad(Statement &s) {
  return for_integer(s.take_type(), [&]<class T>(T) -> Handler {
    if (s.take("lo")) return lanewise(s, [](T a, T b, T c) -> T { return a * b + c; });
    if (s.take("hi")) return lanewise(s, [](T a, T b, T c) -> T { return high_product(a, b) + c; });
    if (sizeof(T) < 8 && s.take("wide")) return lanewise(s, [](T a, T b, u64 c) { return u64(a) * u64(b) + c; });
    return nullptr;
  });
}

// A GPU does not trap. PTX leaves the result of a division by zero open.
template <class T>
T quotient(T a, T b) {
  return b == 0 ? T(-1) : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T>
T remainder_of(T a, T b) {
  return b == 0 ? T(-1) : T(a - quotient(a, b) * b);
}

// A shift past the width acts as one by the width.
template <class T>
T shift_right(T a, u32 count) {
  return count < BITS<T> ? a >> count : std::is_signed_v<T> ? a >> (BITS<T> - 1) : 0;
}

template <class T>
T shift_left(T a, u32 count) {
  return count < BITS<T> ? a << count : 0;
}

u64 low_bits(u32 count) { return shift_left(u64{1}, count) - 1; }

// Position and length are the low bytes of their operands. A field that passes the top bit ends there.
template <class T>
T extract_field(T a, u8 position, u8 length) {
  u64 field = u64(shift_right(a, position)) & low_bits(length);
  bool is_negative = std::is_signed_v<T> && length && field >> (std::min<u32>(length, 64) - 1) & 1;
  return is_negative ? field | ~low_bits(length) : field;
}

template <class T>
T insert_field(T field, T base, u8 position, u8 length) {
  u64 mask = shift_left(low_bits(length), position);
  return (base & ~mask) | (shift_left(u64(field), position) & mask);
}

template <class T>
T reverse_bits(T a) {
  u64 reversed = 0;
  for (u32 bit = 0; bit < BITS<T>; bit++) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}

u64 pair(u32 low, u32 high) { return u64{high} << 32 | low; }

Handler decode_shf(Statement &s) {
  int direction = s.take_one_of({"l", "r"}), limit = s.take_one_of({"wrap", "clamp"});
  if (direction < 0 || limit < 0 || !s.take("b32")) return nullptr;
  if (direction == 0 && limit == 0) return lanewise(s, [](u32 a, u32 b, u32 n) { return pair(a, b) << n % 32 >> 32; });
  if (direction == 0) return lanewise(s, [](u32 a, u32 b, u32 n) { return pair(a, b) << std::min(n, 32u) >> 32; });
  if (limit == 0) return lanewise(s, [](u32 a, u32 b, u32 n) { return pair(a, b) >> n % 32; });
  return lanewise(s, [](u32 a, u32 b, u32 n) { return pair(a, b) >> std::min(n, 32u); });
}

// Each of four nibbles picks one of the eight bytes, or with its top bit that byte's sign.
Handler decode_prmt(Statement &s) {
  if (!s.take("b32")) return nullptr;
  return lanewise(s, [](u32 a, u32 b, u32 nibbles) {
    u32 result = 0;
    for (int i = 0; i < 4; i++, nibbles >>= 4) {
      s8 byte = pair(a, b) >> 8 * (nibbles & 7);
      result |= u32(u8(nibbles & 8 ? byte >> 7 : byte)) << 8 * i;
    }
    return result;
  });
}

// The order is that of the type. The names lo, ls, hi and hs are for unsigned types.
Handler decode_setp(Statement &s) {
  return for_integer(s.take_type(), [&]<class T>(T) -> Handler {
    auto take = [&](auto name, auto alias) { return s.take(name) || (std::is_unsigned_v<T> && s.take(alias)); };
    if (s.take("eq")) return comparison<T>(s, std::equal_to<T>{});
    if (s.take("ne")) return comparison<T>(s, std::not_equal_to<T>{});
    if (take("lt", "lo")) return comparison<T>(s, std::less<T>{});
    if (take("le", "ls")) return comparison<T>(s, std::less_equal<T>{});
    if (take("gt", "hi")) return comparison<T>(s, std::greater<T>{});
    if (take("ge", "hs")) return comparison<T>(s, std::greater_equal<T>{});
    return nullptr;
  });
}

// Logic is the same at every width, predicates included, since readers ignore the high bits.
template <class Function>
Handler logic(Statement &s, Function function) {
  char kind = s.take_type().kind;
  return kind == 'b' || kind == 'p' ? lanewise(s, function) : nullptr;
}

}  // namespace

void add_integer_instructions(Decoders &decoders) {
  decoders["add"] = FOR_INTEGERS([](T a, T b) -> T { return a + b; });
  decoders["sub"] = FOR_INTEGERS([](T a, T b) -> T { return a - b; });
  decoders["mul"] = decode_mul;
  decoders["mad"] = decode_mad;
  decoders["div"] = FOR_INTEGERS([](T a, T b) { return quotient(a, b); });
  decoders["rem"] = FOR_INTEGERS([](T a, T b) { return remainder_of(a, b); });
  decoders["neg"] = FOR_INTEGERS([](T a) -> T { return -a; });
  decoders["abs"] = FOR_INTEGERS([](T a) -> T { return a > 0 || std::is_unsigned_v<T> ? a : -a; });
  decoders["min"] = FOR_INTEGERS([](T a, T b) -> T { return a < b ? a : b; });
  decoders["max"] = FOR_INTEGERS([](T a, T b) -> T { return a > b ? a : b; });
  decoders["shl"] = FOR_INTEGERS([](T a, u32 count) { return shift_left(a, count); });
  decoders["shr"] = FOR_INTEGERS([](T a, u32 count) { return shift_right(a, count); });
  decoders["shf"] = decode_shf;
  decoders["prmt"] = decode_prmt;
  decoders["bfe"] = FOR_INTEGERS([](T a, u8 position, u8 length) { return extract_field(a, position, length); });
  decoders["bfi"] = FOR_INTEGERS([](T a, T b, u8 position, u8 length) { return insert_field(a, b, position, length); });
  decoders["brev"] = FOR_INTEGERS([](T a) { return reverse_bits(a); });
  decoders["clz"] = FOR_INTEGERS([](T a) { return std::countl_zero(BitsOf<T>(a)); });
  decoders["popc"] = FOR_INTEGERS([](T a) { return std::popcount(BitsOf<T>(a)); });
  decoders["setp"] = decode_setp;
  decoders["and"] = [](Statement &s) { return logic(s, [](u64 a, u64 b) { return a & b; }); };
  decoders["or"] = [](Statement &s) { return logic(s, [](u64 a, u64 b) { return a | b; }); };
  decoders["xor"] = [](Statement &s) { return logic(s, [](u64 a, u64 b) { return a ^ b; }); };
  decoders["not"] = [](Statement &s) { return logic(s, [](u64 a) { return ~a; }); };
}
