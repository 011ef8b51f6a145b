#include "races.h"

#include "memory.h"

namespace {

u64 now = 1;

// Sets of readers. The first is combined with any one of its threads.
constexpr u32 SEVERAL_OF_ONE_WARP = 1 << 14, SEVERAL_WARPS = 1 << 15;

u32 warp_of(u32 who) { return (who & ~SEVERAL_OF_ONE_WARP) / WARP_SIZE; }

[[noreturn]] void fail_race(const Region &region, u64 offset, u32 thread, Access access, Stamp other, bool wrote) {
  std::string who = other.who >= SEVERAL_OF_ONE_WARP ? "other threads" : "thread " + std::to_string(other.who);
  fail(LAUNCH_FAILED, "race on %s memory: thread %u %s byte %lu, which %s %s with no barrier between",
       region.space == Space::SHARED ? "shared" : "global", thread, access == Access::LOAD ? "reads" : "writes", offset,
       who.c_str(), wrote ? "wrote" : "read");
}

}  // namespace

void RaceDetector::pass_block_barrier() { block_barrier_time = ++now; }

void RaceDetector::pass_warp_barrier(int warp) { warp_barrier_times[warp] = ++now; }

inline bool RaceDetector::is_concurrent(Stamp earlier, u32 thread) const {
  if (earlier.time < block_barrier_time || earlier.who == thread) return false;
  return warp_of(earlier.who) != warp_of(thread) || earlier.time >= warp_barrier_times[warp_of(thread)];
}

void RaceDetector::check(Region &region, u32 grain, int warp, const u64 *offsets, Mask lanes, u32 size, Access access) {
  const int shift = __builtin_ctz(grain);
  const u64 time = now;
  LastAccess *records = region.accesses.at_least((region.size >> shift) + 1);
  for_each_lane(lanes, [&](int lane) {
    const u32 thread = warp * WARP_SIZE + lane;
    for (LastAccess *last = records + (offsets[lane] >> shift), *end = last + (size >> shift); last < end; last++) {
      if (is_concurrent(last->write, thread)) fail_race(region, offsets[lane], thread, access, last->write, true);
      bool has_other_readers = is_concurrent(last->read, thread);
      if (access == Access::LOAD) {
        u32 several = warp_of(last->read.who) == u32(warp) ? thread | SEVERAL_OF_ONE_WARP : SEVERAL_WARPS;
        last->read = {has_other_readers ? several : thread, time};
      } else {
        if (has_other_readers) fail_race(region, offsets[lane], thread, access, last->read, false);
        // An atomic leaves no stamp, since atomics do not race with each other.
        if (access == Access::STORE) last->write = {thread, time};
      }
    }
  });
}
