// Loads, stores and atomics. Every access is checked for bounds, alignment and races, and is counted.
#include <algorithm>

#include "lanewise.h"

namespace {

const char *name_of(Space space) {
  constexpr const char *NAMES[] = {"generic", "global", "constant", "shared", "local", "parameter"};
  return NAMES[int(space)];
}

// Returns the region that holds an address, or null. `base` becomes the region's start, in the terms of that address.
Region *find_region(Block &block, Space space, u64 address, u64 &base) {
  u64 window = 0;
  if (space == Space::GENERIC && address - SHARED_WINDOW < WINDOW_BYTES) space = Space::SHARED, window = SHARED_WINDOW;
  if (space == Space::GENERIC && address - LOCAL_WINDOW < WINDOW_BYTES) space = Space::LOCAL, window = LOCAL_WINDOW;
  Region *region = nullptr;
  if (space == Space::SHARED || space == Space::LOCAL || space == Space::PARAM) {
    u64 index = ((address - window) >> VARIABLE_SHIFT) - 1;
    if (index < block.variables.size()) region = &block.variables[index];
  } else if (Allocation *allocation = allocation_at(address)) {
    if (!allocation->is_visible_to(block.device)) fail(ILLEGAL_ADDRESS, "%#lx is on another device", address);
    region = allocation;
  }
  if (!region || (space != Space::GENERIC && region->space != space)) return nullptr;
  base = window + region->address;
  return region;
}

void check_and_count(Warp &warp, const Instruction &instruction, Region &region, const u64 *offsets, Mask lanes,
                     u32 size, Access access) {
  Block &block = warp.block;
  if (region.space == Space::SHARED) {
    block.races.check(region, block.code.narrowest_shared_access, warp.index, offsets, lanes, size, access);
    count_bank_conflicts(offsets, lanes, size);
  } else if (region.space == Space::GLOBAL) {
    if (block.is_whole_grid)
      block.races.check(region, block.code.narrowest_global_access, warp.index, offsets, lanes, size, access);
    // Its cache does not see stores, whatever barriers and fences come between.
    if (instruction.is_non_coherent)
      for_each_lane(lanes, [&](int lane) {
        if (was_stored_in_this_launch(region, offsets[lane], size))
          fail(LAUNCH_FAILED, "a non-coherent load reads byte %lu, which this launch wrote", offsets[lane]);
      });
    count_global_request(region, offsets, lanes, size, access);
  } else if (access != Access::LOAD && region.space != Space::LOCAL) {
    fail(ILLEGAL_ADDRESS, "a store to %s memory", name_of(region.space));
  }
}

// Finds the bytes on the host that each lane accesses. Lanes go a region at a time, and nearly always share one.
void locate(Warp &warp, const Instruction &instruction, Slot address_slot, Mask lanes, u32 size, Access access,
            u8 *places[WARP_SIZE]) {
  const Space space = instruction.space;
  // Addresses of shared and local memory have 32 bits, and may come in a register of that width.
  const u64 width = space == Space::SHARED || space == Space::LOCAL ? WINDOW_BYTES - 1 : ~u64{0};
  const u64 *bases = warp.read(address_slot);
  u64 addresses[WARP_SIZE], offsets[WARP_SIZE], misaligned = 0;
  for (u64 lane = 0; lane < WARP_SIZE; lane++) {
    addresses[lane] = (bases[lane] + instruction.offset) & width;
    misaligned |= u64((addresses[lane] & (size - 1)) != 0) << lane;
  }
  if (misaligned &= lanes)
    fail(MISALIGNED_ADDRESS, "thread %d accesses %u bytes at the misaligned %s address %#lx",
         warp.index * WARP_SIZE + first_lane(misaligned), size, name_of(space), addresses[first_lane(misaligned)]);
  while (lanes) {
    const int first = first_lane(lanes), thread = warp.index * WARP_SIZE + first;
    u64 base, inside = 0;
    Region *region = find_region(warp.block, space, addresses[first], base);
    if (!region || !region->holds(addresses[first] - base + region->address, size))
      fail(ILLEGAL_ADDRESS, "thread %d accesses %u bytes out of bounds, at the %s address %#lx", thread, size,
           name_of(space), addresses[first]);
    const u64 last = region->size - size;
    for (u64 lane = 0; lane < WARP_SIZE; lane++) {
      offsets[lane] = addresses[lane] - base;
      inside |= u64(offsets[lane] <= last) << lane;
    }
    inside &= lanes;
    check_and_count(warp, instruction, *region, offsets, inside, size, access);
    const u64 stride = region->space == Space::LOCAL ? region->size : 0;
    u8 *data = region->data + warp.index * WARP_SIZE * stride;
    for_each_lane(inside, [&](int lane) { places[lane] = data + lane * stride + offsets[lane]; });
    lanes &= ~inside;
  }
}

template <class T>
void load(Warp &warp, const Instruction &instruction, Mask lanes) {
  u8 *places[WARP_SIZE];
  const int elements = instruction.elements;
  locate(warp, instruction, instruction.operands[elements], lanes, elements * sizeof(T), Access::LOAD, places);
  for (int i = 0; i < elements; i++) {
    u64 *result = warp.write(instruction.operands[i]);
    for_each_lane(lanes, [&](int lane) { result[lane] = to_bits(reinterpret_cast<T *>(places[lane])[i]); });
  }
}

// Most instructions of a small kernel are these, and all lanes read the same bytes.
template <class T>
void load_parameter(Warp &warp, const Instruction &instruction, Mask lanes) {
  u8 *places[WARP_SIZE];
  locate(warp, instruction, instruction.operands[1], 1, sizeof(T), Access::LOAD, places);
  u64 *result = warp.write(instruction.operands[0]), value = to_bits(*reinterpret_cast<T *>(places[0]));
  for (int lane = 0; lane < WARP_SIZE; lane++) result[lane] = lanes >> lane & 1 ? value : result[lane];
}

template <class T>
void store(Warp &warp, const Instruction &instruction, Mask lanes) {
  u8 *places[WARP_SIZE];
  locate(warp, instruction, instruction.operands[0], lanes, instruction.elements * sizeof(T), Access::STORE, places);
  for (int i = 0; i < instruction.elements; i++) {
    const u64 *values = warp.read(instruction.operands[1 + i]);
    for_each_lane(lanes, [&](int lane) { reinterpret_cast<T *>(places[lane])[i] = T(values[lane]); });
  }
}

// One warp runs at a time, so memory is always coherent and these have nothing to do.
void take_ordering(Statement &s) {
  s.take_one_of({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  s.take_one_of({"cta", "gpu", "sys"});
}

// Takes the space and the type, of which memory needs only the size and the sign.
Type take_access(Statement &s) {
  take_ordering(s);
  Space space = s.instruction.space = s.take_space();
  Type type = s.take_type();
  u32 size = std::max(type.bits / 8, 1u) * s.instruction.elements;
  if (size > 16) fail(INVALID_PTX, "an access of %u bytes", size);
  if (space == Space::SHARED || space == Space::GENERIC)
    s.code.narrowest_shared_access = std::min(s.code.narrowest_shared_access, size);
  if (space == Space::GLOBAL || space == Space::GENERIC)
    s.code.narrowest_global_access = std::min(s.code.narrowest_global_access, size);
  return type.kind == 'f' ? Type{'b', type.bits} : type;
}

u32 take_vector(Statement &s) { return s.instruction.elements = s.take("v2") ? 2 : s.take("v4") ? 4 : 1; }

Handler decode_ld(Statement &s) {
  s.expect_operands({take_vector(s), 1}, 1);
  s.take_one_of({"ca", "cg", "cs", "lu", "cv"});  // Hints to the caches.
  Type type = take_access(s);
  const Instruction &instruction = s.instruction;
  s.instruction.is_non_coherent = instruction.space == Space::GLOBAL && s.take("nc");
  bool is_uniform = instruction.space == Space::PARAM && instruction.elements == 1 && instruction.operands[1] < 0;
  return for_integer_or_byte(type, [&]<class T>(T) -> Handler { return is_uniform ? load_parameter<T> : load<T>; });
}

Handler decode_st(Statement &s) {
  s.expect_operands({1, take_vector(s)}, 0);
  s.take_one_of({"wb", "cg", "cs", "wt"});
  return for_integer_or_byte(take_access(s), []<class T>(T) -> Handler { return store<T>; });
}

enum Atomic { ADD, INC, DEC, MIN, MAX, AND, OR, XOR, EXCH, CAS };

template <class T>
T updated(Atomic operation, T old, T b, T c) {
  switch (operation) {
    case ADD: return old + b;
    case INC: return old >= b ? 0 : old + 1;
    case DEC: return old == 0 || old > b ? b : old - 1;
    case MIN: return std::min(old, b);
    case MAX: return std::max(old, b);
    case AND: return old & b;
    case OR: return old | b;
    case XOR: return old ^ b;
    case EXCH: return b;
    default: return old == b ? c : old;
  }
}

template <class T>
void atomic(Warp &warp, const Instruction &instruction, Mask lanes) {
  u8 *places[WARP_SIZE];
  locate(warp, instruction, instruction.operands[1], lanes, sizeof(T), Access::ATOMIC, places);
  const u64 *b = warp.read(instruction.operands[2]), *c = warp.read(instruction.operands[3]);
  for_each_lane(lanes, [&](int lane) {
    T &place = *reinterpret_cast<T *>(places[lane]);
    T old = std::exchange(place, updated<T>(Atomic(instruction.mode), place, b[lane], c[lane]));
    warp.write(instruction.operands[0])[lane] = to_bits(old);
  });
}

// Those of floats are refused: their results would depend on the order.
Handler decode_atom(Statement &s) {
  int operation = s.take_one_of({"add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"});
  if (operation < 0 || s.modifiers.empty() || s.modifiers.back().starts_with('f')) return nullptr;
  s.instruction.mode = operation;
  if (operation == CAS) s.expect_operands({1, 1, 1, 1}, 1);
  else s.expect_operands({1, 1, 1}, 1);
  return for_integer(take_access(s), []<class T>(T) -> Handler { return atomic<T>; });
}

Handler decode_fence(Statement &s) {
  if (!s.take("gl")) take_ordering(s);
  s.expect_operands({});
  return [](Warp &, const Instruction &, Mask) {};
}

}  // namespace

void add_memory_instructions(Decoders &decoders) {
  decoders["ld"] = decode_ld;
  decoders["st"] = decode_st;
  decoders["atom"] = decode_atom;
  decoders["fence"] = decoders["membar"] = decode_fence;
}
