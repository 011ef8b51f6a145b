#include "counts.h"

#include <algorithm>

#include "memory.h"

Counts standin_counts;

namespace {

u64 requests, first_request_of_launch;

u32 bytes_in_sector(u64 offset, u32 size) { return ((u64{1} << size) - 1) << offset % SECTOR_BYTES; }

Sector *sectors_of(Region &region) { return region.sectors.at_least(region.size / SECTOR_BYTES + 2); }

// Pinned memory may start anywhere in a sector.
u64 from_sector_start(const Region &region, u64 offset) { return region.address % SECTOR_BYTES + offset; }

}  // namespace

void count_launch(u64 blocks, u64 threads_per_block) {
  standin_counts.launches++;
  standin_counts.blocks += blocks;
  standin_counts.most_blocks = std::max(standin_counts.most_blocks, blocks);
  standin_counts.threads += blocks * threads_per_block;
  first_request_of_launch = requests + 1;
}

void count_global_request(Region &region, const u64 *offsets, Mask lanes, u32 size, Access access) {
  const bool is_load = access == Access::LOAD;
  const u64 request = ++requests;
  Sector *sectors = sectors_of(region);
  u64 touched = 0, needed = 0;
  for_each_lane(lanes, [&](int lane) {
    u64 offset = from_sector_start(region, offsets[lane]);
    Sector &sector = sectors[offset / SECTOR_BYTES];
    u64 &last = is_load ? sector.last_load : sector.last_store;
    bool is_first = last < first_request_of_launch;
    touched += last != request;
    needed += is_first;
    last = request;
    if (!is_load) sector.stored_bytes = (is_first ? 0 : sector.stored_bytes) | bytes_in_sector(offset, size);
  });
  Counts &counts = standin_counts;
  (is_load ? counts.load_bytes : counts.store_bytes) += size * __builtin_popcount(lanes);
  (is_load ? counts.load_sectors : counts.store_sectors) += touched;
  (is_load ? counts.needed_load_sectors : counts.needed_store_sectors) += needed;
}

bool was_stored_in_this_launch(Region &region, u64 offset, u32 size) {
  offset = from_sector_start(region, offset);
  const Sector &sector = sectors_of(region)[offset / SECTOR_BYTES];
  return sector.last_store >= first_request_of_launch && sector.stored_bytes & bytes_in_sector(offset, size);
}

// 32 banks of 4 bytes serve 128 bytes a pass. So 8-byte accesses go half a warp at a time, and 16-byte ones a quarter.
// Lanes that want the same word share a pass. Each further word in the busiest bank is a conflict.
void count_bank_conflicts(const u64 *offsets, Mask lanes, u32 size) {
  const int word_shift = __builtin_ctz(std::max(size, 4u)), banks = 128 >> word_shift;
  for (int start = 0; start < WARP_SIZE; start += banks) {
    u32 words[WARP_SIZE][WARP_SIZE];
    u8 depth[WARP_SIZE] = {}, passes = 1;
    for_each_lane(lanes & ALL_LANES >> (WARP_SIZE - banks) << start, [&](int lane) {
      u32 word = offsets[lane] >> word_shift, bank = word & (banks - 1);
      for (int i = 0; i < depth[bank]; i++)
        if (words[bank][i] == word) return;
      words[bank][depth[bank]++] = word;
      passes = std::max(passes, depth[bank]);
    });
    standin_counts.bank_conflicts += passes - 1;
  }
}
