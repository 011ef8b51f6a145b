// A module of PTX, and its kernels in the form that runs.
#pragma once
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "memory.h"

// A register of a warp. A value lies in the low bits, and readers ignore the rest.
struct alignas(64) Register {
  u64 lane[WARP_SIZE];
};

// An operand: a register by its index, or a constant by the complement of its index.
using Slot = s32;

// The first registers of every kernel. Those with three slots have an x, a y and a z.
enum SpecialSlot : Slot { TID = 0, NTID = 3, CTAID = 6, NCTAID = 9, LANEID = 12, SINK, FIRST_DECLARED };

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &, Mask);

enum class Flow : u8 {
  NEXT,
  WITH_MEMBERS,  // Waits for the lanes that its last operand names.
  WITH_WARP,     // Waits for the whole warp.
  BARRIER,
  BRANCH,
  EXIT,
};

struct Instruction {
  Handler run = nullptr;
  Handler wrapped = nullptr;  // For a `run` that does something around another handler.
  Flow flow = Flow::NEXT;
  bool is_guarded = false, is_guard_negated = false;
  bool is_label = false;  // Lanes that took different branches may meet here.
  Slot guard = 0;
  u8 operand_count = 0;
  Slot operands[11] = {};  // As written, with the braces removed.

  Space space = Space::GENERIC;
  u8 elements = 1;
  bool is_non_coherent = false;
  s64 offset = 0;  // Added to the address.

  u8 mode = 0;       // Which variant, for a handler that has several.
  int rounding = 0;  // As <cfenv> names it.
  u32 branch = 0;    // An index into `Code::branches`.
  u32 source = 0;    // Where it starts in the module's text.
};

struct Branch {
  std::vector<u32> targets;  // Several for `brx.idx`.
  u32 join = 0;              // The first instruction that every way out of the branch reaches.
};

struct Variable {
  std::string_view name;
  Space space;
  u64 alignment = 0, size = 0;
  bool is_dynamic = false;  // Shared memory whose size the launch gives.
  u64 address = 0;
};

struct Code {
  std::vector<Instruction> instructions;
  std::vector<Branch> branches;
  std::vector<Register> constants;
  Slot register_count = FIRST_DECLARED;
  std::vector<Variable> variables;  // Parameters, shared and local. Variable i lies above (i + 1) << VARIABLE_SHIFT.
  u32 narrowest_shared_access = 16, narrowest_global_access = 16;
  u64 static_shared_bytes = 0;
};

constexpr u64 MOST_STATIC_SHARED_BYTES = 48 * 1024, MOST_SHARED_BYTES = 227 * 1024, MOST_THREADS = 1024;

struct Size3 {
  u32 x = 1, y = 1, z = 1;

  u64 count() const { return u64{x} * y * z; }
  Size3 position_of(u64 index) const { return {u32(index % x), u32(index / x % y), u32(index / x / y)}; }
  bool operator==(const Size3 &) const = default;
};

struct Module;

struct Kernel {
  Module *module;
  std::string name;
  std::vector<Variable> parameters{};
  u64 most_threads = MOST_THREADS;
  std::optional<Size3> required_block{};
  std::optional<u64> most_dynamic_shared_bytes{};
  u32 body = 0;                    // Where it starts in the module's text.
  std::unique_ptr<Code> parsed{};  // Made at the first launch, so that loading a module is quick.
};

struct Module {
  int device;
  std::string text;
  int version = 0, target = 0;  // 78 for PTX 7.8, and 90 for sm_90.
  std::unordered_map<std::string_view, Kernel> kernels{};
  std::unordered_map<std::string_view, Variable> variables{};

  ~Module();
  std::string statement_at(u32 position) const;  // With its line number, for messages.
};

std::unique_ptr<Module> parse_module(const char *text, int device);
const Code &code_of(Kernel &kernel);
void find_joins(Code &code);
