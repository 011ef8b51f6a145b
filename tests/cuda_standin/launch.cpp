#include "launch.h"

#include <algorithm>
#include <cfenv>
#include <numeric>
#include <random>

#include "warp.h"

namespace {

std::string &order_name = *new std::string("reverse");
std::mt19937_64 shuffler;

std::vector<u64> in_order(u64 count) {
  std::vector<u64> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (order_name == "reverse") std::ranges::reverse(indices);
  else if (order_name != "forward") std::ranges::shuffle(indices, shuffler);
  return indices;
}

// The calling thread may flush subnormals to zero, or round another way.
struct DefaultFloats {
  fenv_t callers;

  DefaultFloats() {
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloats() { fesetenv(&callers); }
};

// Kept between launches, since fresh pages would take longer than most kernels do.
Register *register_file(u64 count) {
  static auto &registers = *new std::vector<Register>;
  if (registers.size() < count) {
    registers.resize(count);
    memset(registers.data(), GARBAGE, count * sizeof(Register));
  }
  return registers.data();
}

void set_lane(Warp &warp, Slot first, int lane, Size3 value) {
  warp.write(first)[lane] = value.x;
  warp.write(first + 1)[lane] = value.y;
  warp.write(first + 2)[lane] = value.z;
}

class Grid {
 public:
  explicit Grid(const Launch &launch)
      : launch(launch),
        threads(launch.block.count()),
        block{code_of(launch.kernel), launch.kernel.module->device, launch.grid.count() == 1} {
    make_variables();
    make_warps();
  }

  void run() {
    for (u64 index : in_order(launch.grid.count())) {
      Size3 position = launch.grid.position_of(index);
      try {
        start_block(position);
        while (run_to_barrier()) standin_counts.barriers++;
      } catch (Failure &failure) {
        fail(failure.code, "%s, in block (%u, %u, %u) of %s at %s", failure.message.c_str(), position.x, position.y,
             position.z, launch.kernel.name.c_str(), describe(running->current).c_str());
      }
    }
  }

 private:
  void make_variables() {
    void **argument = launch.arguments;
    for (const Variable &variable : block.code.variables) {
      u64 size = variable.is_dynamic ? launch.dynamic_shared_bytes : variable.size;
      u8 *data = storage.emplace_back(variable.space == Space::LOCAL ? size * threads : size).data();
      if (variable.space == Space::PARAM) memcpy(data, *argument++, size);
      block.variables.push_back({variable.space, variable.address, size, data});
    }
  }

  void make_warps() {
    const int count = (threads + WARP_SIZE - 1) / WARP_SIZE;
    const u64 stride = block.code.register_count;
    Register *registers = register_file(count * stride);
    for (int index = 0; index < count; index++) {
      warps.push_back({block, index, registers + index * stride, block.code.constants.data()});
      Warp &warp = warps.back();
      for (int lane = 0; lane < WARP_SIZE; lane++) {
        set_lane(warp, TID, lane, launch.block.position_of(index * WARP_SIZE + lane));
        set_lane(warp, NTID, lane, launch.block);
        set_lane(warp, NCTAID, lane, launch.grid);
        warp.write(LANEID)[lane] = lane;
      }
    }
  }

  void start_block(Size3 position) {
    for (size_t i = 0; i < storage.size(); i++)
      if (block.variables[i].space != Space::PARAM) std::ranges::fill(storage[i], GARBAGE);
    for (Warp &warp : warps) {
      for (int lane = 0; lane < WARP_SIZE; lane++) set_lane(warp, CTAID, lane, position);
      u64 remaining = threads - warp.index * WARP_SIZE;
      warp.start(remaining < WARP_SIZE ? (Mask{1} << remaining) - 1 : ALL_LANES);
    }
  }

  // Returns false once all warps have exited.
  bool run_to_barrier() {
    block.races.pass_block_barrier();
    const Instruction *barrier = nullptr;
    for (u64 index : in_order(warps.size())) {
      running = &warps[index];
      const Instruction *reached = running->run_to_barrier();
      if (!reached) continue;
      if (barrier && reached != barrier)
        fail(LAUNCH_FAILED, "warps wait at different barriers, one at %s", describe(barrier).c_str());
      barrier = reached;
      running->pass_barrier();
    }
    return barrier;
  }

  std::string describe(const Instruction *instruction) const {
    return launch.kernel.module->statement_at(instruction->source);
  }

  const Launch &launch;
  const u64 threads;
  Block block;
  std::vector<std::vector<u8>> storage;  // Of each variable.
  std::vector<Warp> warps;
  Warp *running = nullptr;
};

}  // namespace

bool set_order(const char *order) {
  bool is_seed = *order && !order[strspn(order, "0123456789")];
  if (!is_seed && strcmp(order, "forward") && strcmp(order, "reverse")) return false;
  order_name = order;
  shuffler.seed(strtoull(order, nullptr, 10));
  return true;
}

const char *current_order() { return order_name.c_str(); }

void check_limits(const Launch &launch) {
  const auto &[kernel, grid, block, dynamic_bytes, arguments] = launch;
  const char *name = kernel.name.c_str();
  if (!grid.count() || grid.x >> 31 || grid.y > 65535 || grid.z > 65535)
    fail(INVALID_VALUE, "%s cannot have a grid of %u x %u x %u", name, grid.x, grid.y, grid.z);
  if (!block.count() || block.x > 1024 || block.y > 1024 || block.z > 64 || block.count() > kernel.most_threads ||
      block != kernel.required_block.value_or(block))
    fail(INVALID_VALUE, "%s cannot have a block of %u x %u x %u", name, block.x, block.y, block.z);
  u64 static_bytes = code_of(kernel).static_shared_bytes;
  if (dynamic_bytes > kernel.most_dynamic_shared_bytes.value_or(MOST_STATIC_SHARED_BYTES - static_bytes) ||
      static_bytes + dynamic_bytes > MOST_SHARED_BYTES)
    fail(INVALID_VALUE, "%s cannot have %lu bytes of dynamic shared memory", name, dynamic_bytes);
  if (!arguments && !kernel.parameters.empty()) fail(INVALID_VALUE, "%s lacks its arguments", name);
}

void run_grid(const Launch &launch) {
  DefaultFloats floats;
  u64 stored = standin_counts.store_bytes;
  Grid(launch).run();
  standin_counts.empty_launches += standin_counts.store_bytes == stored;
}
