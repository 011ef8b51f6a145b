// The number types, the driver's error codes, and the exception that carries one.
#pragma once
#include <cstdint>
#include <cstring>
#include <string>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

#define EXPORTED extern "C" __attribute__((visibility("default")))

#define EACH_ERROR(X)                                                                                      \
  X(INVALID_VALUE, 1) X(OUT_OF_MEMORY, 2) X(NOT_INITIALIZED, 3) X(NO_DEVICE, 100) X(INVALID_DEVICE, 101)   \
  X(INVALID_CONTEXT, 201) X(INVALID_PTX, 218) X(INVALID_HANDLE, 400) X(NOT_FOUND, 500)                     \
  X(ILLEGAL_ADDRESS, 700) X(HOST_MEMORY_ALREADY_REGISTERED, 712) X(MISALIGNED_ADDRESS, 716)                \
  X(LAUNCH_FAILED, 719) X(NOT_SUPPORTED, 801)

enum Result {
  SUCCESS = 0,
#define X(name, code) name = code,
  EACH_ERROR(X)
#undef X
};

struct Failure {
  Result code;
  std::string message;  // For stderr. Empty where the code says it all.
};

[[noreturn]] void fail(Result code);
[[noreturn]] void fail(Result code, const char *format, ...) __attribute__((format(printf, 2, 3)));
void report(const Failure &failure);

// Fills memory that nothing has written. It is NaN as any float, so that a read of it shows in the results.
constexpr u8 GARBAGE = 0xFF;

constexpr int WARP_SIZE = 32;
using Mask = u32;  // A bit for each lane of a warp.
constexpr Mask ALL_LANES = ~Mask{0};

inline int first_lane(Mask lanes) { return __builtin_ctz(lanes); }

template <class Action>
inline void for_each_lane(Mask lanes, Action action) {
  for (; lanes; lanes &= lanes - 1) action(first_lane(lanes));
}
