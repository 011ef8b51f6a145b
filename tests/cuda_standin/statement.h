// An instruction as written, which a decoder turns into one that runs.
#pragma once
#include <cfenv>
#include <initializer_list>

#include "tokens.h"

// A decoder takes each modifier that it understands. One that is left over is an error, so none is ever ignored.
struct Statement {
  const Module &module;
  Code &code;
  Instruction instruction{};
  std::string_view name{};
  std::vector<std::string_view> modifiers{};
  std::vector<u32> shape{};  // The number of slots in each operand.
  int address_operand = -1;  // The one in square brackets.

  bool take(std::string_view modifier);
  // The index of the first of `choices` that is there, or -1.
  int take_one_of(std::initializer_list<std::string_view> choices);
  Type take_type();
  Space take_space();
  // The first operand is written, and must be registers, unless it is an address or `has_result` is false.
  void expect_operands(std::initializer_list<u32> expected, int expected_address = -1, bool has_result = true);
  void expect_sources(u32 count);  // One result and so many sources, all scalars.
  void require_target(int target, int version) const;
  // Takes .rn, .rz, .rm or .rp, and returns whether there was one.
  bool take_rounding();
};

using Decoder = Handler (*)(Statement &);
using Decoders = std::unordered_map<std::string_view, Decoder>;

void add_integer_instructions(Decoders &decoders);
void add_float_instructions(Decoders &decoders);
void add_move_instructions(Decoders &decoders);
void add_memory_instructions(Decoders &decoders);
void add_warp_instructions(Decoders &decoders);

void decode(Statement &statement);
