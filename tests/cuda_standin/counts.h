// What the stand-in counts. `tests/support/standin.py` mirrors this layout, and says what each field means.
#pragma once
#include "common.h"

struct Counts {
  u64 device_allocations, frees, pinned_allocations, write_combined_allocations;
  u64 launches, copies, waits, threads, device_bytes;
  u64 empty_launches, blocks, most_blocks;
  u64 host_to_device_bytes, device_to_host_bytes, device_to_device_bytes, fills;
  u64 load_bytes, store_bytes, load_sectors, store_sectors, needed_load_sectors, needed_store_sectors;
  u64 multiply_adds, mma, bank_conflicts, barriers;
};

EXPORTED Counts standin_counts;

struct Region;
enum class Access { LOAD, STORE, ATOMIC };

// The history of 32 bytes of global memory. A request is one instruction of one warp, and they are numbered.
struct Sector {
  u64 last_load, last_store;
  u32 stored_bytes;  // A bit for each byte that the launch of `last_store` wrote.
};
constexpr u64 SECTOR_BYTES = 32;

void count_launch(u64 blocks, u64 threads_per_block);
// Each of `lanes` accesses `size` bytes at its offset in the region.
void count_global_request(Region &region, const u64 *offsets, Mask lanes, u32 size, Access access);
void count_bank_conflicts(const u64 *offsets, Mask lanes, u32 size);
bool was_stored_in_this_launch(Region &region, u64 offset, u32 size);
