// Finds where the lanes that a branch splits meet again: its immediate post-dominator.
// The order of the text will not do, since LLVM puts the end of a loop before its start, and cold code last. Lanes
// would then run ahead alone, and a coalesced access would be counted as several.
#include "program.h"

namespace {

constexpr u32 UNKNOWN = ~u32{0};
using Graph = std::vector<std::vector<u32>>;

// The last instruction is the exit that all others lead to.
Graph successors_of(const Code &code) {
  const u32 exit = code.instructions.size() - 1;
  Graph successors(exit + 1);
  for (u32 i = 0; i < exit; i++) {
    const Instruction &instruction = code.instructions[i];
    bool jumps = instruction.flow == Flow::BRANCH || instruction.flow == Flow::EXIT;
    if (instruction.flow == Flow::EXIT) successors[i] = {exit};
    if (instruction.flow == Flow::BRANCH) successors[i] = code.branches[instruction.branch].targets;
    if (!jumps || instruction.is_guarded) successors[i].push_back(i + 1);
  }
  return successors;
}

// The post-order of a search backwards from the exit. An instruction comes before all that post-dominate it.
std::vector<u32> order_towards_exit(const Graph &successors) {
  Graph unvisited(successors.size());
  for (u32 i = 0; i < successors.size(); i++)
    for (u32 next : successors[i]) unvisited[next].push_back(i);
  std::vector<u32> order, stack{u32(successors.size() - 1)};
  std::vector<bool> is_seen(successors.size());
  while (!stack.empty()) {
    std::vector<u32> &predecessors = unvisited[stack.back()];
    if (predecessors.empty()) {
      order.push_back(stack.back());
      stack.pop_back();
    } else {
      if (!is_seen[predecessors.back()]) stack.push_back(predecessors.back());
      is_seen[predecessors.back()] = true;
      predecessors.pop_back();
    }
  }
  return order;
}

}  // namespace

// The iterative method of Cooper, Harvey and Kennedy.
void find_joins(Code &code) {
  const Graph successors = successors_of(code);
  const std::vector<u32> order = order_towards_exit(successors);
  std::vector<u32> rank(successors.size()), join(successors.size(), UNKNOWN);
  for (u32 i = 0; i < order.size(); i++) rank[order[i]] = i;
  join.back() = order.back();
  for (bool changed = true; changed;) {
    changed = false;
    for (auto node = order.rbegin() + 1; node != order.rend(); ++node) {
      u32 common = UNKNOWN;
      for (u32 next : successors[*node]) {
        if (join[next] == UNKNOWN) continue;
        if (common == UNKNOWN) common = next;
        while (common != next) {
          u32 &earlier = rank[common] < rank[next] ? common : next;
          earlier = join[earlier];
        }
      }
      changed |= join[*node] != common;
      join[*node] = common;
    }
  }
  for (u32 i = 0; i < code.instructions.size(); i++)
    if (code.instructions[i].flow == Flow::BRANCH) code.branches[code.instructions[i].branch].join = join[i];
}
