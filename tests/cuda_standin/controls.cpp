#include "controls.h"

#include <atomic>

#include "contexts.h"
#include "launch.h"

namespace {

std::atomic<bool> is_fault_injected;

}  // namespace

Result standin_set_order(const char *order) {
  return entry([&] {
    if (!set_order(order)) fail(INVALID_VALUE);
  });
}

const char *standin_order() { return current_order(); }

void standin_inject_fault() { is_fault_injected = true; }

Result standin_clear_faults() {
  return entry([] {
    for (int device = 0; device < device_count(); device++) {
      Context &context = context_of_device(device);
      context.fault = SUCCESS;
      context.is_fault_known = false;
    }
  });
}

bool take_injected_fault() { return is_fault_injected.exchange(false); }
