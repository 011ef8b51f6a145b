#include "tokens.h"

#include <charconv>

namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Dots are part of words, so an instruction and its modifiers are one token.
bool is_in_word(char c) {
  bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  return is_letter || is_digit(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

const char *after_blanks(const char *at) {
  while (true) {
    if (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r') {
      at++;
    } else if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      at = strstr(at + 2, "*/");
      if (!at) fail(INVALID_PTX, "a comment does not end");
      at += 2;
    } else {
      return at;
    }
  }
}

}  // namespace

void fail_on(const char *problem, std::string_view token) {
  fail(INVALID_PTX, "%s `%.*s`", problem, int(token.size()), token.data());
}

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return Type{'p', 1};
  if (name.empty() || !strchr("busf", name[0])) return {};
  std::string_view width = name.substr(1);
  u32 bits = width == "64" ? 64 : width == "32" ? 32 : width == "16" ? 16 : width == "8" && name[0] != 'f' ? 8 : 0;
  if (!bits) return {};
  return Type{name[0], bits};
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::GLOBAL;
  if (name == "const") return Space::CONST;
  if (name == "shared" || name == "shared::cta") return Space::SHARED;
  if (name == "local") return Space::LOCAL;
  if (name == "param" || name == "param::entry") return Space::PARAM;
  return {};
}

std::string_view Tokens::next() {
  std::string_view passed = current;
  const char *start = rest = after_blanks(rest);
  if (is_in_word(*rest)) {
    while (is_in_word(*rest) || (rest[0] == ':' && rest[1] == ':')) rest += *rest == ':' ? 2 : 1;
  } else if (*rest == '"') {
    rest = strchr(rest + 1, '"');
    if (!rest) fail(INVALID_PTX, "a string does not end");
    rest++;
  } else if (*rest) {
    rest++;
  } else if (passed.empty() && passed.data()) {
    fail(INVALID_PTX, "the text ends too early");
  }
  current = {start, size_t(rest - start)};
  return passed;
}

bool Tokens::accept(std::string_view token) {
  if (current != token) return false;
  next();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) fail_on("unexpected", current);
}

bool Tokens::is_at_number() const { return current == "-" || is_digit(*current.data()); }

u64 Tokens::number() {
  bool is_negative = accept("-");
  std::string_view word = next(), digits = word;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    bool is_float = strchr("fFdD", digits[1]);
    if (is_float && is_negative) fail_on("a sign before", word);
    base = is_float || digits[1] == 'x' || digits[1] == 'X' ? 16 : 8;
    digits.remove_prefix(base == 16 ? 2 : 1);
  }
  u64 value;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end()) fail_on("cannot read the number", word);
  return is_negative ? -value : value;
}

Type Tokens::type() {
  std::string_view word = next();
  auto type = word.starts_with('.') ? type_named(word.substr(1)) : std::nullopt;
  if (!type) fail_on("unknown type", word);
  return *type;
}

void Tokens::skip_line() {
  rest += strcspn(rest, "\n");
  next();
}

void Tokens::skip_braces() {
  if (current != "{") fail_on("unexpected", current);
  for (int depth = 1; depth;) {
    rest += strcspn(rest, "{}/");
    if (!*rest) fail(INVALID_PTX, "a brace is not closed");
    depth += (*rest == '{') - (*rest == '}');
    rest = std::max(rest + 1, after_blanks(rest));
  }
  next();
}

Variable Tokens::variable(Space space, u32 *element_bytes) {
  Variable variable{"", space};
  if (accept(".align")) variable.alignment = number();
  variable.size = type().bits / 8;
  if (element_bytes) *element_bytes = variable.size;
  if (!variable.alignment) variable.alignment = variable.size;
  if (space == Space::PARAM && accept(".ptr")) {  // Hints about what the parameter points to.
    accept(".global");
    if (accept(".align")) number();
  }
  variable.name = next();
  while (accept("[")) {
    variable.is_dynamic = peek() == "]";
    variable.size *= variable.is_dynamic ? 0 : number();
    expect("]");
  }
  if (variable.is_dynamic && space != Space::SHARED) fail_on("no size for", variable.name);
  return variable;
}
