// Devices, their contexts, and the objects that belong to one.
#pragma once
#include <mutex>
#include <vector>

#include "common.h"

// The primary context of a device. There is no other kind.
struct Context {
  int device;
  int references = 0;
  Result fault = SUCCESS;
  // A GPU runs behind the host, so a fault shows at the next wait. From then on every call returns it.
  bool is_fault_known = false;

  void check() const {
    if (is_fault_known) fail(fault);
  }
  void wait() {
    is_fault_known = fault != SUCCESS;
    check();
  }
};

// A stream, an event or a memory pool. Work is done when it is submitted, so these have little to remember.
struct Handle {
  Context *context;
  double recorded_at = 0;  // In milliseconds, for an event.
};

void initialise();
int device_count();
Context &context_of_device(int device);
std::vector<Context *> &context_stack();  // Of the calling thread.
Context &current_context();               // Fails if there is none, or if it has faulted.
Context &current_context_for(const Handle *stream);

Handle *create_handle();
Handle &checked(Handle *handle);
void destroy_handle(Handle *handle);

extern std::mutex driver_lock;

// Runs the body of an entry point, one at a time, and turns a failure into its code.
template <class Body>
Result entry(Body body) {
  std::lock_guard lock(driver_lock);
  try {
    body();
    return SUCCESS;
  } catch (const Failure &failure) {
    report(failure);
    return failure.code;
  } catch (const std::bad_alloc &) {
    return OUT_OF_MEMORY;
  }
}
