// Runs one warp: which of its lanes go next, and where they wait for each other.
#include "warp.h"

#include <algorithm>

void Warp::start(Mask lanes) {
  live = lanes;
  paths.assign(1, {0, lanes});
  joins.clear();
}

const Instruction *Warp::run_to_barrier() {
  while (Path *path = choose_path()) advance(*path);
  if (paths.empty()) return nullptr;
  current = &block.code.instructions[paths[0].next];
  if (paths.size() > 1 || current->flow != Flow::BARRIER)
    fail(LAUNCH_FAILED, "lanes %#x of warp %d wait for lanes that do not come", paths[0].lanes, index);
  return current;
}

void Warp::pass_barrier() { paths[0] = {paths[0].next + 1, paths[0].lanes}; }

Mask Warp::lanes_where(Slot predicate) const {
  const u64 *values = read(predicate);
  u64 lanes = 0;
  for (u64 lane = 0; lane < WARP_SIZE; lane++) lanes |= (values[lane] & 1) << lane;
  return lanes;
}

// Leaves them in the order of the text.
void Warp::merge_paths() {
  if (paths.size() > 1) std::ranges::sort(paths, {}, &Path::next);
  size_t kept = 0;
  for (const Path &path : paths) {
    if (!path.lanes) continue;
    if (kept && paths[kept - 1].next == path.next) paths[kept - 1] = {path.next, paths[kept - 1].lanes | path.lanes};
    else paths[kept++] = path;
  }
  paths.resize(kept);
  std::erase_if(joins, [&](const Join &join) {
    return std::ranges::any_of(paths, [&](const Path &path) { return !(join.lanes & live & ~path.lanes); });
  });
}

bool Warp::is_held_at_join(const Path &path) const {
  return std::ranges::any_of(joins, [&](const Join &join) { return join.at == path.next && join.lanes & path.lanes; });
}

// A join is a preference: its lanes go on alone if nothing else can run.
Warp::Path *Warp::choose_path() {
  merge_paths();
  Path *held = nullptr;
  for (Path &path : paths) {
    if (path.is_waiting) continue;
    if (!is_held_at_join(path)) return &path;
    if (!held) held = &path;
  }
  return held;
}

bool Warp::have_all_arrived(const Instruction &instruction, Mask lanes) const {
  if (instruction.flow == Flow::WITH_WARP) return lanes == live;
  const u64 *members = read(instruction.operands[instruction.operand_count - 1]);
  Mask wanted = 0;
  for_each_lane(lanes, [&](int lane) {
    if (!(members[lane] >> lane & 1)) fail(LAUNCH_FAILED, "lane %d is not in its own mask of members", lane);
    wanted |= members[lane];
  });
  return !(wanted & live & ~lanes);
}

void Warp::split(Path &path, const Instruction &instruction, Mask taken) {
  const Branch &branch = block.code.branches[instruction.branch];
  const Join join{branch.join, path.lanes};
  auto covers = [&](const Join &other) { return other.at == join.at && !(join.lanes & ~other.lanes); };
  if (std::ranges::none_of(joins, covers)) joins.push_back(join);
  path = {path.next + 1, path.lanes & ~taken};
  if (!instruction.operand_count) return paths.push_back({branch.targets[0], taken});
  for_each_lane(taken, [&](int lane) {
    u32 choice = read(instruction.operands[0])[lane];
    if (choice >= branch.targets.size()) fail(LAUNCH_FAILED, "there is no target %u", choice);
    paths.push_back({branch.targets[choice], Mask{1} << lane});
  });
}

// Runs a path until it splits, waits or exits, or until it may have met another.
void Warp::advance(Path &path) {
  const Instruction *instructions = block.code.instructions.data();
  const bool is_alone = paths.size() == 1;
  do {
    const Instruction &instruction = *(current = &instructions[path.next]);
    Mask lanes = path.lanes;
    if (instruction.is_guarded)
      lanes &= lanes_where(instruction.guard) ^ (instruction.is_guard_negated ? ALL_LANES : 0);
    if (!lanes) {
      path.next++;
    } else if (instruction.flow == Flow::NEXT) {
      instruction.run(*this, instruction, lanes);
      path.next++;
    } else if (instruction.flow == Flow::BRANCH) {
      if (lanes != path.lanes || instruction.operand_count) return split(path, instruction, lanes);
      path.next = block.code.branches[instruction.branch].targets[0];
    } else if (instruction.flow == Flow::EXIT) {
      live &= ~lanes;
      path = {path.next + 1, path.lanes & ~lanes};
      for (Path &other : paths) other.is_waiting = false;  // They may have waited for these lanes only.
      return;
    } else if (instruction.flow != Flow::BARRIER && have_all_arrived(instruction, lanes)) {
      instruction.run(*this, instruction, lanes);
      path.next++;
    } else {
      const Path skipping{path.next + 1, path.lanes & ~lanes};
      path = {path.next, lanes, true};
      if (skipping.lanes) paths.push_back(skipping);
      return;
    }
  } while (is_alone || !(instructions[path.next].is_label || instructions[path.next].flow != Flow::NEXT));
}
