// The memory that a kernel can address: the driver's allocations, and the variables of the kernel.
#pragma once
#include <cstdlib>
#include <memory>

#include "counts.h"
#include "races.h"

enum class Space : u8 { GENERIC, GLOBAL, CONST, SHARED, LOCAL, PARAM };

// Records about a region. They come from calloc, so that the pages of a large region cost nothing until they are used.
template <class Record>
class Shadow {
 public:
  // Growing forgets the records.
  Record *at_least(u64 count) {
    if (count > capacity) {
      records.reset(static_cast<Record *>(calloc(count, sizeof(Record))));
      capacity = records ? count : 0;
      if (!records) fail(OUT_OF_MEMORY, "the host has no memory for the records of an allocation");
    }
    return records.get();
  }

 private:
  struct Free {
    void operator()(Record *records) const { free(records); }
  };
  std::unique_ptr<Record, Free> records;
  u64 capacity = 0;
};

// One allocation or variable. An access must lie inside one region.
struct Region {
  Space space;
  u64 address, size;
  u8 *data = nullptr;  // For local memory, `size` bytes for each thread.
  Shadow<Sector> sectors{};
  Shadow<LastAccess> accesses{};

  bool holds(u64 start, u64 bytes) const { return bytes <= size && start - address <= size - bytes; }
};

enum class Kind { DEVICE, MODULE, MANAGED, PINNED, REGISTERED };

struct Allocation : Region {
  Kind kind;
  int device;

  bool is_on_host() const { return kind == Kind::PINNED || kind == Kind::REGISTERED; }
  bool is_visible_to(int other) const { return other == device || is_on_host() || kind == Kind::MANAGED; }
};

Allocation &allocate(Kind kind, int device, u64 size);
void register_host_memory(int device, void *data, u64 size);
void release(Allocation &allocation);
Allocation *allocation_at(u64 address);  // Null if there is none.
u64 device_capacity();
u64 bytes_in_use(int device);

// A kernel's variables lie far apart, so that an overrun of one does not land in the next.
constexpr int VARIABLE_SHIFT = 20;
// Where generic addresses of those variables lie.
constexpr u64 SHARED_WINDOW = u64{1} << 56, LOCAL_WINDOW = u64{2} << 56, WINDOW_BYTES = u64{1} << 32;
