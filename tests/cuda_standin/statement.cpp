#include "statement.h"

#include <algorithm>

namespace {

void run_with_rounding(Warp &warp, const Instruction &instruction, Mask lanes) {
  fesetround(instruction.rounding);
  instruction.wrapped(warp, instruction, lanes);
  fesetround(FE_TONEAREST);
}

// Floats have a table of their own, since `add.f64` and `add.s64` share nothing but the name.
struct Tables {
  Decoders for_floats, for_others;

  Tables() {
    add_float_instructions(for_floats);
    add_integer_instructions(for_others);
    add_move_instructions(for_others);
    add_memory_instructions(for_others);
    add_warp_instructions(for_others);
  }
};

Decoder decoder_of(const Statement &statement) {
  static const Tables &tables = *new Tables;
  auto type = statement.modifiers.empty() ? std::nullopt : type_named(statement.modifiers.back());
  if (type && type->kind == 'f')
    if (auto found = tables.for_floats.find(statement.name); found != tables.for_floats.end()) return found->second;
  auto found = tables.for_others.find(statement.name);
  if (found == tables.for_others.end()) fail_on("unknown instruction", statement.name);
  return found->second;
}

}  // namespace

bool Statement::take(std::string_view modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end()) return false;
  modifiers.erase(found);
  return true;
}

int Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  for (const auto &choice : choices)
    if (take(choice)) return &choice - choices.begin();
  return -1;
}

Type Statement::take_type() {
  for (std::string_view modifier : modifiers)
    if (auto type = type_named(modifier)) return take(modifier), *type;
  fail_on("no known type for", name);
}

Space Statement::take_space() {
  for (std::string_view modifier : modifiers)
    if (auto space = space_named(modifier)) return take(modifier), *space;
  return Space::GENERIC;
}

void Statement::expect_operands(std::initializer_list<u32> expected, int expected_address, bool has_result) {
  if (!std::ranges::equal(shape, expected) || address_operand != expected_address) fail_on("wrong operands for", name);
  if (shape.empty() || address_operand == 0 || !has_result) return;
  for (u32 i = 0; i < shape[0]; i++)
    if (instruction.operands[i] < SINK) fail_on("no register for the result of", name);
}

void Statement::expect_sources(u32 count) {
  if (count == 1) expect_operands({1, 1});
  else if (count == 2) expect_operands({1, 1, 1});
  else if (count == 3) expect_operands({1, 1, 1, 1});
  else expect_operands({1, 1, 1, 1, 1});
}

void Statement::require_target(int target, int version) const {
  if (module.target < target || module.version < version)
    fail(INVALID_PTX, "this needs sm_%d and PTX %d.%d", target, version / 10, version % 10);
}

bool Statement::take_rounding() {
  constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  int mode = take_one_of({"rn", "rz", "rm", "rp"});
  if (mode >= 0) instruction.rounding = MODES[mode];
  return mode >= 0;
}

void decode(Statement &statement) {
  Instruction &instruction = statement.instruction;
  instruction.rounding = FE_TONEAREST;
  instruction.run = decoder_of(statement)(statement);
  if (!statement.modifiers.empty()) fail_on("unknown modifier", statement.modifiers[0]);
  if (!instruction.run) fail_on("unknown form of", statement.name);
  if (instruction.rounding != FE_TONEAREST) {
    instruction.wrapped = instruction.run;
    instruction.run = run_with_rounding;
  }
}
