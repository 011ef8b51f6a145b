#include "memory.h"

#include <map>

namespace {

constexpr u64 ALIGNMENT = 256, GAP = 1 << 20;

// Never destroyed, since a client's threads may still call the driver while the process exits.
auto &allocations = *new std::map<u64, Allocation>;
auto &used_bytes = *new std::map<int, u64>;

// The host faults on these addresses. None is used twice, so that a use after free is caught.
u64 next_device_address = u64{1} << 60;

Allocation &record(Kind kind, int device, u64 address, u64 size, void *data) {
  Region region{Space::GLOBAL, address, size, static_cast<u8 *>(data)};
  return allocations.emplace(address, Allocation{std::move(region), kind, device}).first->second;
}

bool takes_device_memory(Kind kind) { return kind == Kind::DEVICE || kind == Kind::MANAGED; }

}  // namespace

u64 device_capacity() {
  const char *limit = getenv("STANDIN_BYTES");
  return limit ? strtoull(limit, nullptr, 0) : u64{1} << 30;
}

u64 bytes_in_use(int device) { return used_bytes[device]; }

Allocation &allocate(Kind kind, int device, u64 size) {
  if (!size) fail(INVALID_VALUE);
  u64 capacity = device_capacity();
  if (size > capacity && kind != Kind::MODULE) fail(OUT_OF_MEMORY);
  if (takes_device_memory(kind) && used_bytes[device] > capacity - size) fail(OUT_OF_MEMORY);
  void *data;
  if (posix_memalign(&data, ALIGNMENT, size)) fail(OUT_OF_MEMORY);
  memset(data, GARBAGE, size);
  if (takes_device_memory(kind)) {
    used_bytes[device] += size;
    standin_counts.device_bytes += size;
  }
  if (kind == Kind::PINNED || kind == Kind::MANAGED) return record(kind, device, u64(data), size, data);
  u64 address = next_device_address;
  next_device_address += (size + GAP) / ALIGNMENT * ALIGNMENT;
  return record(kind, device, address, size, data);
}

void register_host_memory(int device, void *data, u64 size) {
  if (!data || !size) fail(INVALID_VALUE);
  auto next = allocations.lower_bound(u64(data));
  if (allocation_at(u64(data)) || (next != allocations.end() && next->first < u64(data) + size))
    fail(HOST_MEMORY_ALREADY_REGISTERED);
  record(Kind::REGISTERED, device, u64(data), size, data);
}

void release(Allocation &allocation) {
  if (takes_device_memory(allocation.kind)) {
    used_bytes[allocation.device] -= allocation.size;
    standin_counts.device_bytes -= allocation.size;
  }
  if (allocation.kind != Kind::REGISTERED) free(allocation.data);
  allocations.erase(u64{allocation.address});
}

Allocation *allocation_at(u64 address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation &allocation = std::prev(after)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}
