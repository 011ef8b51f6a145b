#include "common.h"

#include <cstdarg>
#include <cstdio>

void fail(Result code) { throw Failure{code, ""}; }

void fail(Result code, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw Failure{code, message};
}

void report(const Failure &failure) {
  if (!failure.message.empty()) fprintf(stderr, "stand-in: %s\n", failure.message.c_str());
}
