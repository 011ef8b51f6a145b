#include "contexts.h"

#include <unordered_set>

#include "launch.h"

std::mutex driver_lock;

namespace {

auto &contexts = *new std::vector<Context>;
auto &handles = *new std::unordered_set<const Handle *>;

// As with NVIDIA's driver, the list of visible devices ends at the first entry that names none.
int visible_devices() {
  const char *wanted = getenv("STANDIN_DEVICES"), *list = getenv("CUDA_VISIBLE_DEVICES");
  const int installed = wanted ? atoi(wanted) : 1;
  if (!list) return installed;
  int count = 0;
  for (char *end; count < installed; count++, list = end + (*end == ',')) {
    long ordinal = strtol(list, &end, 10);
    if (end == list || ordinal < 0 || ordinal >= installed) break;
  }
  return count;
}

}  // namespace

void initialise() {
  if (!contexts.empty()) return;
  if (const char *order = getenv("STANDIN_ORDER"); order && !set_order(order))
    fail(INVALID_VALUE, "STANDIN_ORDER must be forward, reverse or a seed, not `%s`", order);
  for (int device = 0, count = visible_devices(); device < count; device++) contexts.push_back({device});
  if (contexts.empty()) fail(NO_DEVICE);
}

int device_count() {
  if (contexts.empty()) fail(NOT_INITIALIZED);
  return contexts.size();
}

Context &context_of_device(int device) {
  if (device >= device_count() || device < 0) fail(INVALID_DEVICE);
  return contexts[device];
}

std::vector<Context *> &context_stack() {
  // Never destroyed, since a client may free its memory after the destructors of the thread have run.
  static thread_local auto *stack = new std::vector<Context *>;
  return *stack;
}

Context &current_context() {
  device_count();
  if (context_stack().empty() || !context_stack().back()->references) fail(INVALID_CONTEXT);
  context_stack().back()->check();
  return *context_stack().back();
}

Context &current_context_for(const Handle *stream) {
  Context &context = current_context();
  if (u64(stream) <= 2) return context;  // The default streams.
  if (!handles.contains(stream)) fail(INVALID_HANDLE);
  if (stream->context != &context)
    fail(INVALID_HANDLE, "a stream of device %d is used in the context of device %d", stream->context->device,
         context.device);
  return context;
}

Handle *create_handle() {
  Context &context = current_context();
  Handle *handle = new Handle{&context};
  handles.insert(handle);
  return handle;
}

Handle &checked(Handle *handle) {
  if (!handles.contains(handle)) fail(INVALID_HANDLE);
  return *handle;
}

void destroy_handle(Handle *handle) {
  if (!handles.erase(handle)) fail(INVALID_HANDLE);
  delete handle;
}
