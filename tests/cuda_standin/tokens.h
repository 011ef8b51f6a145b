// Splits PTX into words and punctuation, and reads the pieces that modules and kernels share.
#pragma once
#include "program.h"

struct Type {
  char kind;  // 'b', 'u', 's', 'f', or 'p' for a predicate.
  u32 bits;
};

std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

class Tokens {
 public:
  Tokens(const std::string &text, u32 position) : text(text.c_str()), rest(this->text + position) { next(); }

  std::string_view peek() const { return current; }  // Empty at the end.
  u32 position() const { return current.data() - text; }
  bool is_at_number() const;
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  u64 number();  // The bits of an integer, or of a float in hexadecimal.
  Type type();
  void skip_line();
  void skip_braces();
  // What follows a state space, such as `.align 8 .b8 name[16]`.
  Variable variable(Space space, u32 *element_bytes = nullptr);

 private:
  const char *text, *rest;
  std::string_view current;
};

[[noreturn]] void fail_on(const char *problem, std::string_view token);
