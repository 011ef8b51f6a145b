// Finds two threads of a block that access the same bytes with no barrier between, where one of them writes.
// That is a race whichever ran first, so the verdict does not depend on the order of the warps.
#pragma once
#include "counts.h"

struct Stamp {
  u64 who : 16;   // A thread, or for reads a set of them.
  u64 time : 48;  // Barriers of any kind since the process began, so that old stamps need no clearing.
};

struct LastAccess {
  Stamp write, read;
};

class RaceDetector {
 public:
  void pass_block_barrier();
  void pass_warp_barrier(int warp);
  // No access of the kernel to this region is narrower than `grain` bytes, so one record covers that many.
  void check(Region &region, u32 grain, int warp, const u64 *offsets, Mask lanes, u32 size, Access access);

 private:
  bool is_concurrent(Stamp earlier, u32 thread) const;

  u64 block_barrier_time = 0, warp_barrier_times[WARP_SIZE] = {};
};
