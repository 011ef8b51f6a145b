// Instructions in which threads meet: barriers, shuffles, votes and matrix products.
#include <cmath>

#include "lanewise.h"

namespace {

void warp_barrier(Warp &warp, const Instruction &, Mask lanes) {
  if (lanes != warp.live) fail(LAUNCH_FAILED, "a barrier for part of a warp is not supported");
  warp.block.races.pass_warp_barrier(warp.index);
}

Handler decode_barrier(Statement &s) {
  if (!s.take("sync")) return nullptr;
  s.expect_operands({1}, -1, false);
  if (s.take("warp")) {
    s.instruction.flow = Flow::WITH_MEMBERS;
    return warp_barrier;
  }
  s.take("cta");
  s.take("aligned");
  s.instruction.flow = Flow::BARRIER;
  return [](Warp &, const Instruction &, Mask) {};  // The scheduler does it all.
}

enum Shuffle { UP, DOWN, BUTTERFLY, INDEX };

// The operands are d or d|p, the value, the lane or distance, the clamp with the mask of a segment, and the members.
void shuffle(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Slot *sources = instruction.operands + instruction.elements;
  const u64 *distances = warp.read(sources[1]), *limits = warp.read(sources[2]);
  u64 values[WARP_SIZE];
  memcpy(values, warp.read(sources[0]), sizeof values);
  for_each_lane(lanes, [&](int lane) {
    const int b = distances[lane] & 31, clamp = limits[lane] & 31, segment = limits[lane] >> 8 & 31;
    const int limit = (lane & segment) | (clamp & ~segment);
    const int by_mode[] = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
    const int wanted = by_mode[instruction.mode];
    const bool is_in_range = instruction.mode == UP ? wanted >= limit : wanted <= limit;
    const int from = is_in_range ? wanted : lane;
    // A lane that takes no part gives an unpredictable value.
    warp.write(instruction.operands[0])[lane] = lanes >> from & 1 ? values[from] : ~u64{0};
    if (instruction.elements == 2) warp.write(instruction.operands[1])[lane] = is_in_range;
  });
}

Handler decode_shfl(Statement &s) {
  int mode = s.take_one_of({"up", "down", "bfly", "idx"});
  if (mode < 0 || !s.take("sync") || !s.take("b32")) return nullptr;
  s.instruction.mode = mode;
  s.instruction.elements = s.instruction.operand_count == 6 ? 2 : 1;
  s.instruction.flow = Flow::WITH_MEMBERS;
  s.expect_operands({s.instruction.elements, 1, 1, 1, 1});
  return shuffle;
}

void vote(Warp &warp, const Instruction &instruction, Mask lanes) {
  Mask ayes = 0;
  for_each_lane(lanes, [&](int lane) { ayes |= (warp.read(instruction.operands[1])[lane] & 1) << lane; });
  for_each_lane(lanes, [&](int lane) {
    const Mask members = warp.read(instruction.operands[2])[lane] & lanes, ballot = ayes & members;
    const u64 by_mode[] = {ballot == members, ballot != 0, ballot == members || !ballot, ballot};
    warp.write(instruction.operands[0])[lane] = by_mode[instruction.mode];
  });
}

Handler decode_vote(Statement &s) {
  int mode = s.take_one_of({"all", "any", "uni", "ballot"});
  if (mode < 0 || !s.take("sync") || !s.take(mode == 3 ? "b32" : "pred")) return nullptr;
  s.instruction.mode = mode;
  s.instruction.flow = Flow::WITH_MEMBERS;
  s.expect_sources(2);
  return vote;
}

// D = A B + C, where A has 8 * HALVES rows and 4 columns, and B has 4 rows and 8 columns.
// Lane 4 g + t holds A[g + 8 h][t] in its register h, B[t][g], and C[g + 8 h][2 t + i] in its register 2 h + i.
template <int HALVES>
void multiply_matrices(Warp &warp, const Instruction &instruction, Mask lanes) {
  if (lanes != ALL_LANES) fail(LAUNCH_FAILED, "mma needs all 32 lanes, and has %#x", lanes);
  const Slot *d = instruction.operands, *a = d + 2 * HALVES, *b = a + HALVES, *c = b + 1;
  const u64 *right = warp.read(*b);
  u64 results[2 * HALVES][WARP_SIZE];
  for (int r = 0; r < 2 * HALVES; r++) {
    const u64 *left = warp.read(a[r / 2]), *addend = warp.read(c[r]);
    for (int g = 0; g < 8; g++)
      for (int t = 0; t < 4; t++) {
        const int column = 2 * t + r % 2;
        f64 sum = from_bits<f64>(addend[4 * g + t]);
        for (int k = 0; k < 4; k++)
          sum = std::fma(from_bits<f64>(left[4 * g + k]), from_bits<f64>(right[4 * column + k]), sum);
        results[r][4 * g + t] = to_bits(sum);
      }
  }
  for (int r = 0; r < 2 * HALVES; r++) memcpy(warp.write(d[r]), results[r], sizeof results[r]);
  standin_counts.mma++;
  standin_counts.multiply_adds += 8 * HALVES * 8 * 4;
}

Handler decode_mma(Statement &s) {
  for (const char *modifier : {"sync", "aligned", "row", "col", "f64", "f64", "f64", "f64"})
    if (!s.take(modifier)) return nullptr;
  s.take_rounding();
  s.instruction.flow = Flow::WITH_WARP;
  if (s.take("m8n8k4")) {
    s.require_target(80, 70);
    s.expect_operands({2, 1, 1, 2});
    return multiply_matrices<1>;
  }
  if (s.take("m16n8k4")) {
    s.require_target(90, 78);
    s.expect_operands({4, 2, 1, 4});
    return multiply_matrices<2>;
  }
  return nullptr;
}

}  // namespace

void add_warp_instructions(Decoders &decoders) {
  decoders["bar"] = decoders["barrier"] = decode_barrier;
  decoders["shfl"] = decode_shfl;
  decoders["vote"] = decode_vote;
  decoders["mma"] = decode_mma;
}
