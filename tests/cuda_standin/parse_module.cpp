// Reads a module's variables and the heads of its kernels. Their bodies wait for the first launch.
#include <algorithm>

#include "tokens.h"

namespace {

constexpr u64 MOST_PARAMETER_BYTES = 4096, MOST_CONST_BYTES = 64 * 1024;

Size3 read_size(Tokens &tokens) {
  Size3 size{u32(tokens.number())};
  if (tokens.accept(",")) size.y = tokens.number();
  if (tokens.accept(",")) size.z = tokens.number();
  return size;
}

void read_kernel(Tokens &tokens, Module &module) {
  std::string_view name = tokens.next();
  Kernel kernel{&module, std::string(name)};
  u64 bytes = 0;
  tokens.expect("(");
  while (!tokens.accept(")")) {
    if (!kernel.parameters.empty()) tokens.expect(",");
    tokens.expect(".param");
    const Variable &parameter = kernel.parameters.emplace_back(tokens.variable(Space::PARAM));
    bytes += -bytes % parameter.alignment + parameter.size;
  }
  if (bytes > MOST_PARAMETER_BYTES) fail_on("more than 4096 bytes of parameters in", name);
  while (tokens.peek() != "{") {
    if (tokens.accept(".maxntid")) kernel.most_threads = std::min(read_size(tokens).count(), MOST_THREADS);
    else if (tokens.accept(".reqntid")) kernel.required_block = read_size(tokens);
    else if (tokens.accept(".minnctapersm") || tokens.accept(".maxnreg")) tokens.number();  // They guide ptxas only.
    else fail_on("unknown directive", tokens.peek());
  }
  kernel.body = tokens.position();
  tokens.skip_braces();
  if (!module.kernels.emplace(name, std::move(kernel)).second) fail_on("two kernels are named", name);
}

void read_initialiser(Tokens &tokens, Allocation &allocation, u32 element_bytes) {
  bool is_list = tokens.accept("{");
  u64 offset = 0;
  do {
    u64 value = tokens.number();
    if (offset == allocation.size) fail(INVALID_PTX, "too many initial values");
    memcpy(allocation.data + offset, &value, element_bytes);
    offset += element_bytes;
  } while (is_list && tokens.accept(","));
  if (is_list) tokens.expect("}");
}

void read_variable(Tokens &tokens, Module &module, Space space, bool is_external) {
  u32 element_bytes;
  Variable declared = tokens.variable(space, &element_bytes);
  if (is_external != declared.is_dynamic) fail_on("cannot link", declared.name);
  auto [entry, is_new] = module.variables.emplace(declared.name, declared);
  if (!is_new) fail_on("two variables are named", declared.name);
  if (space != Space::SHARED) {
    Allocation &allocation = allocate(Kind::MODULE, module.device, declared.size);
    entry->second.address = allocation.address;
    allocation.space = space;
    memset(allocation.data, 0, allocation.size);
    if (tokens.accept("=")) read_initialiser(tokens, allocation, element_bytes);
  }
  tokens.expect(";");
}

void read_directive(Tokens &tokens, Module &module) {
  if (tokens.peek() == ".file") return tokens.skip_line();
  bool is_external = tokens.accept(".extern");
  if (!tokens.accept(".visible")) tokens.accept(".weak");
  std::string_view word = tokens.next();
  if (word == ".version") {
    module.version = int(atof(tokens.next().data()) * 10 + 0.5);
  } else if (word == ".target" && tokens.peek().starts_with("sm_")) {
    module.target = atoi(tokens.next().data() + strlen("sm_"));
    if (module.target > 90) fail(INVALID_PTX, "an H100 cannot run sm_%d", module.target);
  } else if (word == ".address_size") {
    tokens.expect("64");
  } else if (word == ".entry") {
    read_kernel(tokens, module);
  } else if (word == ".global" || word == ".const" || word == ".shared") {
    read_variable(tokens, module, *space_named(word.substr(1)), is_external);
  } else {
    fail_on("unknown directive", word);
  }
}

}  // namespace

std::unique_ptr<Module> parse_module(const char *text, int device) {
  std::unique_ptr<Module> module(new Module{device, text});
  Tokens tokens(module->text, 0);
  while (!tokens.peek().empty()) {
    u32 start = tokens.position();
    try {
      read_directive(tokens, *module);
    } catch (Failure &failure) {
      failure.message += ", at " + module->statement_at(start);
      throw;
    }
  }
  if (!module->version || !module->target) fail(INVALID_PTX, "the module lacks a .version or a .target");
  u64 const_bytes = 0;
  for (auto &[name, variable] : module->variables) const_bytes += variable.space == Space::CONST ? variable.size : 0;
  if (const_bytes > MOST_CONST_BYTES) fail(INVALID_PTX, "%lu bytes of .const memory exceed 64 KB", const_bytes);
  return module;
}

Module::~Module() {
  for (auto &[name, variable] : variables)
    if (variable.address) release(*allocation_at(variable.address));
}

std::string Module::statement_at(u32 position) const {
  std::string statement = text.substr(position, std::min<size_t>(strcspn(&text[position], ";\n"), 200));
  std::replace(statement.begin(), statement.end(), '\t', ' ');
  return "line " + std::to_string(1 + std::count(&text[0], &text[position], '\n')) + ": " + statement;
}
