// A warp as it runs, and the block that it belongs to.
#pragma once
#include "program.h"

struct Block {
  const Code &code;
  int device;
  bool is_whole_grid;
  std::vector<Region> variables{};  // As `Code::variables`.
  RaceDetector races{};
};

struct Warp {
  // Lanes that are at the same instruction.
  struct Path {
    u32 next;
    Mask lanes;
    bool is_waiting = false;  // For other lanes to reach this instruction.
  };
  // Lanes that a branch has split, and where they are to meet.
  struct Join {
    u32 at;
    Mask lanes;
  };

  Block &block;
  int index;
  Register *registers;
  const Register *constants;
  Mask live = 0;
  std::vector<Path> paths{};
  std::vector<Join> joins{};
  const Instruction *current = nullptr;  // For messages.

  const u64 *read(Slot slot) const { return (slot < 0 ? constants[~slot] : registers[slot]).lane; }
  u64 *write(Slot slot) { return registers[slot].lane; }

  void start(Mask lanes);
  // Returns the barrier that the warp has reached, or null once it has exited.
  const Instruction *run_to_barrier();
  void pass_barrier();

 private:
  Mask lanes_where(Slot predicate) const;
  void merge_paths();
  bool is_held_at_join(const Path &path) const;
  Path *choose_path();
  void advance(Path &path);
  bool have_all_arrived(const Instruction &instruction, Mask lanes) const;
  void split(Path &path, const Instruction &instruction, Mask taken);
};
