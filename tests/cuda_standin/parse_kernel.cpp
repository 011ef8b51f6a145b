// Reads the body of a kernel: its declarations, labels and operands. The decoders give the instructions their meaning.
#include <charconv>

#include "statement.h"

namespace {

constexpr u64 MOST_LOCAL_BYTES = 512 * 1024;

struct Scope {
  struct Range {
    Slot first;
    u64 count;
  };
  std::unordered_map<std::string_view, Slot> names;    // A variable stands for the constant that is its address.
  std::unordered_map<std::string_view, Range> ranges;  // As `%r<20>` declares, by prefix.

  std::optional<Slot> find(std::string_view name) const {
    size_t digits = name.find_last_not_of("0123456789") + 1;
    if (auto range = ranges.find(name.substr(0, digits)); range != ranges.end()) {
      u64 index = range->second.count;
      std::from_chars(name.begin() + digits, name.end(), index);
      if (index < range->second.count) return range->second.first + index;
    }
    if (auto found = names.find(name); found != names.end()) return found->second;
    return {};
  }
};

std::optional<Slot> special_register(std::string_view name) {
  if (name == "%laneid") return LANEID;
  if (name == "_") return SINK;
  constexpr std::pair<std::string_view, Slot> VECTORS[] = {
      {"%tid.", TID}, {"%ntid.", NTID}, {"%ctaid.", CTAID}, {"%nctaid.", NCTAID}};
  for (auto [prefix, first] : VECTORS)
    if (name.starts_with(prefix) && name.size() == prefix.size() + 1 && name.back() >= 'x' && name.back() <= 'z')
      return first + (name.back() - 'x');
  return {};
}

class KernelParser {
 public:
  KernelParser(const Kernel &kernel, Code &code)
      : kernel(kernel), module(*kernel.module), code(code), tokens(module.text, kernel.body), statement{module, code} {}

  void parse() {
    try {
      scopes.emplace_back();
      for (const Variable &parameter : kernel.parameters) declare(parameter.name, place(parameter));
      do read_item();
      while (scopes.size() > 1);
      code.instructions.push_back({.flow = Flow::EXIT, .source = start});
      resolve_labels();
    } catch (Failure &failure) {
      failure.message += ", in " + kernel.name + " at " + module.statement_at(start);
      throw;
    }
  }

 private:
  void read_item() {
    start = tokens.position();
    if (tokens.peek() == ".loc") return tokens.skip_line();
    if (tokens.peek() == "@") return read_guarded_instruction();
    std::string_view word = tokens.next();
    if (word == "{") scopes.emplace_back();
    else if (word == "}") scopes.pop_back();
    else if (word == ".reg") read_registers();
    else if (word == ".shared" || word == ".local") read_variable(*space_named(word.substr(1)));
    else if (word == ".pragma") read_pragma();
    else if (tokens.accept(":")) read_label(word);
    else read_instruction(word, {});
  }

  void read_registers() {
    tokens.type();
    do {
      std::string_view name = tokens.next();
      if (tokens.accept("<")) {
        u64 count = tokens.number();
        tokens.expect(">");
        scopes.back().ranges[name] = {code.register_count, count};
        code.register_count += count;
      } else {
        declare(name, code.register_count++);
      }
    } while (tokens.accept(","));
    tokens.expect(";");
  }

  void read_variable(Space space) {
    Variable variable = tokens.variable(space);
    declare(variable.name, place(variable));
    tokens.expect(";");
  }

  void read_pragma() {  // These guide ptxas only.
    do tokens.next();
    while (tokens.accept(","));
    tokens.expect(";");
  }

  void read_label(std::string_view name) {
    if (tokens.accept(".branchtargets")) {
      do target_lists[name].push_back(tokens.next());
      while (tokens.accept(","));
      tokens.expect(";");
    } else if (!labels.emplace(name, code.instructions.size()).second) {
      fail_on("two labels are named", name);
    }
  }

  void read_guarded_instruction() {
    tokens.expect("@");
    Instruction guarded{.is_guarded = true, .is_guard_negated = tokens.accept("!")};
    guarded.guard = slot_named(tokens.next());
    read_instruction(tokens.next(), guarded);
  }

  void read_instruction(std::string_view word, const Instruction &blank) {
    Instruction &instruction = statement.instruction = blank;
    instruction.source = start;
    if (word == "ret" || word == "exit") {
      instruction.flow = Flow::EXIT;
    } else if (word == "bra" || word == "bra.uni") {
      add_branch({tokens.next()});
    } else if (word == "brx.idx" || word == "brx.idx.uni") {
      read_value();
      tokens.expect(",");
      auto list = target_lists.find(tokens.peek());
      if (list == target_lists.end()) fail_on("unknown list of targets", tokens.peek());
      tokens.next();
      add_branch(list->second);
    } else {
      split_modifiers(word);
      read_operands();
      decode(statement);
    }
    tokens.expect(";");
    code.instructions.push_back(instruction);
  }

  void add_branch(std::vector<std::string_view> targets) {
    statement.instruction.flow = Flow::BRANCH;
    statement.instruction.branch = branch_labels.size();
    branch_labels.push_back(std::move(targets));
  }

  void split_modifiers(std::string_view word) {
    statement.modifiers.clear();
    size_t dot = word.find('.');
    statement.name = word.substr(0, dot);
    while (dot != word.npos) {
      word.remove_prefix(dot + 1);
      dot = word.find('.');
      statement.modifiers.push_back(word.substr(0, dot));
    }
  }

  void read_operands() {
    statement.shape.clear();
    statement.address_operand = -1;
    if (tokens.peek() == ";") return;
    do {
      u32 before = statement.instruction.operand_count;
      read_operand();
      statement.shape.push_back(statement.instruction.operand_count - before);
    } while (tokens.accept(","));
  }

  void read_operand() {
    if (tokens.accept("{")) {
      do read_value();
      while (tokens.accept(","));
      tokens.expect("}");
    } else if (tokens.accept("[")) {
      statement.address_operand = statement.shape.size();
      read_value();
      if (tokens.accept("+")) statement.instruction.offset = tokens.number();
      tokens.expect("]");
    } else {
      do read_value();
      while (tokens.accept("|"));
    }
  }

  void read_value() {
    Instruction &instruction = statement.instruction;
    if (instruction.operand_count == std::size(instruction.operands)) fail(INVALID_PTX, "too many operands");
    Slot &slot = instruction.operands[instruction.operand_count++];
    if (tokens.is_at_number()) slot = constant(tokens.number());
    else if (tokens.accept("!")) slot = negated(slot_named(tokens.next()));
    else slot = slot_named(tokens.next());
  }

  // An operand `!p` becomes an instruction of its own, so that no handler needs to know of it.
  Slot negated(Slot predicate) {
    Slot result = code.register_count++;
    Statement negation{module, code, {.operand_count = 2, .operands = {result, predicate}}, "not", {"pred"}, {1, 1}};
    decode(negation);
    code.instructions.push_back(negation.instruction);
    return result;
  }

  Slot slot_named(std::string_view name) {
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
      if (auto slot = scope->find(name)) return *slot;
    if (auto slot = special_register(name)) return *slot;
    auto found = module.variables.find(name);
    if (found == module.variables.end()) fail_on("unknown name", name);
    const Variable &variable = found->second;
    // A module's shared variable takes room only in the kernels that use it.
    return scopes.front().names[name] = variable.space == Space::SHARED ? place(variable) : constant(variable.address);
  }

  void declare(std::string_view name, Slot slot) {
    if (!scopes.back().names.emplace(name, slot).second) fail_on("a second declaration of", name);
  }

  Slot constant(u64 bits) {
    auto [entry, is_new] = constant_slots.emplace(bits, ~Slot(code.constants.size()));
    if (is_new) std::fill_n(code.constants.emplace_back().lane, WARP_SIZE, bits);
    return entry->second;
  }

  Slot place(Variable variable) {
    if (variable.is_dynamic)  // All of these name the same memory.
      for (const Variable &other : code.variables)
        if (other.is_dynamic) return constant(other.address);
    if (variable.space == Space::SHARED) {
      code.static_shared_bytes += -code.static_shared_bytes % variable.alignment + variable.size;
      if (code.static_shared_bytes > MOST_STATIC_SHARED_BYTES)
        fail(INVALID_PTX, "%lu bytes of static shared memory exceed 48 KB", code.static_shared_bytes);
    }
    if (variable.size > MOST_LOCAL_BYTES) fail(INVALID_PTX, "%lu bytes of local memory exceed 512 KB", variable.size);
    // It gets the alignment that it asks for and no more. Dynamic shared memory starts at a multiple of 16.
    variable.address = ((code.variables.size() + 1) << VARIABLE_SHIFT) + (variable.is_dynamic ? 0 : variable.alignment);
    code.variables.push_back(variable);
    return constant(variable.address);
  }

  void resolve_labels() {
    for (const auto &names : branch_labels) {
      Branch &branch = code.branches.emplace_back();
      for (std::string_view name : names) {
        auto label = labels.find(name);
        if (label == labels.end()) fail_on("unknown label", name);
        branch.targets.push_back(label->second);
        code.instructions[label->second].is_label = true;
      }
    }
  }

  const Kernel &kernel;
  const Module &module;
  Code &code;
  Tokens tokens;
  Statement statement;  // One for all instructions, to spare the allocations.
  u32 start = 0;
  std::vector<Scope> scopes;
  std::unordered_map<u64, Slot> constant_slots;
  std::unordered_map<std::string_view, u32> labels;
  std::unordered_map<std::string_view, std::vector<std::string_view>> target_lists;
  std::vector<std::vector<std::string_view>> branch_labels;
};

}  // namespace

const Code &code_of(Kernel &kernel) {
  if (!kernel.parsed) {
    auto code = std::make_unique<Code>();
    KernelParser(kernel, *code).parse();
    find_joins(*code);
    kernel.parsed = std::move(code);
  }
  return *kernel.parsed;
}
