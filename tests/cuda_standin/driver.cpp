// The entry points of the CUDA driver. To add one, define it here: `cuGetProcAddress` finds it by its name.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <unordered_set>

#include "contexts.h"
#include "controls.h"
#include "launch.h"

#define API EXPORTED Result
// cuda.h turns many names into these, so clients ask for either.
#define ALSO_AS_V2(name) EXPORTED decltype(name) name##_v2 __attribute__((alias(#name)))

namespace {

auto &kernels = *new std::unordered_set<const Kernel *>;
auto &modules = *new std::unordered_set<const Module *>;

Kernel &checked(Kernel *kernel) {
  if (!kernels.contains(kernel)) fail(INVALID_HANDLE);
  return *kernel;
}

Module &checked(Module *module) {
  if (!modules.contains(module)) fail(INVALID_HANDLE);
  return *module;
}

Context *checked(Context *context) {
  for (int device = 0; device < device_count(); device++)
    if (context == &context_of_device(device)) return context;
  fail(INVALID_CONTEXT);
}

// A stream or an event knows its context, so a wait for one needs no current context.
Context &context_of_stream(Handle *stream) { return u64(stream) <= 2 ? current_context() : *checked(stream).context; }

void count_and_wait(Context &context) {
  standin_counts.waits++;
  context.wait();
}

u64 allocate_on_device(Kind kind, const Context &context, u64 size) {
  standin_counts.device_allocations++;
  return allocate(kind, context.device, size).address;
}

void release_at(u64 address, Kind kind, Kind other_kind) {
  Allocation *allocation = allocation_at(address);
  if (!allocation || allocation->address != address || (allocation->kind != kind && allocation->kind != other_kind))
    fail(INVALID_VALUE);
  standin_counts.frees += !allocation->is_on_host();
  release(*allocation);
}

// One end of a copy or a fill.
struct Bytes {
  u8 *data;
  bool is_on_host;
};

Bytes host_bytes(const void *data) { return {static_cast<u8 *>(const_cast<void *>(data)), true}; }

Bytes device_bytes(const Context &context, u64 address, u64 size) {
  Allocation *allocation = allocation_at(address);
  if (!allocation || !allocation->holds(address, size))
    fail(INVALID_VALUE, "%lu bytes at %#lx are not inside an allocation", size, address);
  if (!allocation->is_visible_to(context.device))
    fail(INVALID_VALUE, "memory of device %d is used in the context of device %d", allocation->device, context.device);
  return {allocation->data + (address - allocation->address), allocation->is_on_host()};
}

enum Ends { DEVICE_TO_DEVICE, HOST_TO_DEVICE, DEVICE_TO_HOST };

Result copy(Ends ends, u64 to, u64 from, u64 size, Handle *stream, bool waits) {
  return entry([&] {
    Context &context = current_context_for(stream);
    if (waits) count_and_wait(context);
    if (!size) return;
    Bytes target = ends == DEVICE_TO_HOST ? host_bytes((void *)to) : device_bytes(context, to, size);
    Bytes source = ends == HOST_TO_DEVICE ? host_bytes((void *)from) : device_bytes(context, from, size);
    if (!target.data || !source.data) fail(INVALID_VALUE);
    memmove(target.data, source.data, size);
    standin_counts.copies++;
    if (!source.is_on_host && !target.is_on_host) standin_counts.device_to_device_bytes += size;
    else if (!target.is_on_host) standin_counts.host_to_device_bytes += size;
    else if (!source.is_on_host) standin_counts.device_to_host_bytes += size;
  });
}

template <class T>
Result fill(u64 address, T value, u64 count, Handle *stream) {
  return entry([&] {
    Context &context = current_context_for(stream);
    if (address % sizeof(T)) fail(INVALID_VALUE, "a fill at the misaligned address %#lx", address);
    if (count) std::fill_n(reinterpret_cast<T *>(device_bytes(context, address, count * sizeof(T)).data), count, value);
    standin_counts.fills++;
  });
}

// An H100's, by the numbers of CUdevice_attribute.
int attribute_value(int attribute) {
  switch (attribute) {
    case 1: case 2: case 3: return MOST_THREADS;  // In a block, and along its x and y.
    case 4: return 64;                            // Along its z.
    case 5: return 2147483647;                    // Blocks along a grid's x,
    case 6: case 7: return 65535;                 // and along its y and z.
    case 8: return MOST_STATIC_SHARED_BYTES;
    case 10: return WARP_SIZE;
    case 16: return 132;  // Multiprocessors.
    case 41: return 1;    // Unified addressing.
    case 75: return 9;    // Compute capability, major
    case 76: return 0;    // and minor.
    case 89: return 1;    // Concurrent access to managed memory.
    case 97: return MOST_SHARED_BYTES;
    case 113: return 1;  // Registering read-only memory of the host.
    case 115: return 1;  // Memory pools.
    default: return 0;
  }
}

Result unsupported() {
  report({NOT_SUPPORTED, "a call of an entry point that driver.cpp lacks"});
  return NOT_SUPPORTED;
}

}  // namespace

// The library and its errors

// IREE asks for all that it might use, so a missing entry point fails only when it is called.
API cuGetProcAddress(const char *name, void **function, int, u64) {
  Dl_info self;
  dladdr(reinterpret_cast<void *>(unsupported), &self);
  *function = dlsym(dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD), name);
  if (!*function) *function = reinterpret_cast<void *>(unsupported);
  return SUCCESS;
}

API cuInit(unsigned) { return entry(initialise); }

API cuDriverGetVersion(int *version) { return entry([&] { *version = 12080; }); }

API cuGetErrorName(int code, const char **name) {
  *name = code == SUCCESS ? "CUDA_SUCCESS" : nullptr;
#define X(error, number) \
  if (code == number) *name = "CUDA_ERROR_" #error;
  EACH_ERROR(X)
#undef X
  return *name ? SUCCESS : INVALID_VALUE;
}

API cuGetErrorString(int code, const char **text) { return cuGetErrorName(code, text); }

// Devices

API cuDeviceGetCount(int *count) { return entry([&] { *count = device_count(); }); }

API cuDeviceGet(int *device, int ordinal) { return entry([&] { *device = context_of_device(ordinal).device; }); }

API cuDeviceGetName(char *name, int size, int device) {
  return entry([&] {
    context_of_device(device);
    snprintf(name, size, "stand-in on the CPU");
  });
}

API cuDeviceGetUuid(char *uuid, int device) {
  return entry([&] { memset(uuid, 7 + context_of_device(device).device, 16); });
}
ALSO_AS_V2(cuDeviceGetUuid);

API cuDeviceGetAttribute(int *value, int attribute, int device) {
  return entry([&] {
    context_of_device(device);
    *value = attribute_value(attribute);
  });
}

API cuDeviceTotalMem(u64 *bytes, int device) {
  return entry([&] {
    context_of_device(device);
    *bytes = device_capacity();
  });
}
ALSO_AS_V2(cuDeviceTotalMem);

// Contexts

API cuDevicePrimaryCtxRetain(Context **context, int device) {
  return entry([&] {
    *context = &context_of_device(device);
    (*context)->references++;
  });
}

API cuDevicePrimaryCtxRelease(int device) {
  return entry([&] {
    Context &context = context_of_device(device);
    if (!context.references) fail(INVALID_CONTEXT);
    context.references--;
  });
}
ALSO_AS_V2(cuDevicePrimaryCtxRelease);

API cuCtxSetCurrent(Context *context) {
  return entry([&] {
    if (context) checked(context);
    if (!context_stack().empty()) context_stack().pop_back();
    if (context) context_stack().push_back(context);
  });
}

API cuCtxGetCurrent(Context **context) {
  return entry([&] { *context = context_stack().empty() ? nullptr : context_stack().back(); });
}

API cuCtxPushCurrent(Context *context) { return entry([&] { context_stack().push_back(checked(context)); }); }
ALSO_AS_V2(cuCtxPushCurrent);

API cuCtxPopCurrent(Context **context) {
  return entry([&] {
    if (context_stack().empty()) fail(INVALID_CONTEXT);
    if (context) *context = context_stack().back();
    context_stack().pop_back();
  });
}
ALSO_AS_V2(cuCtxPopCurrent);

API cuCtxGetDevice(int *device) { return entry([&] { *device = current_context().device; }); }

API cuCtxSynchronize() { return entry([] { count_and_wait(current_context()); }); }

// Streams and events

API cuStreamCreate(Handle **stream, unsigned) { return entry([&] { *stream = create_handle(); }); }

API cuStreamDestroy(Handle *stream) { return entry([&] { destroy_handle(stream); }); }
ALSO_AS_V2(cuStreamDestroy);

API cuStreamSynchronize(Handle *stream) { return entry([&] { count_and_wait(context_of_stream(stream)); }); }

API cuStreamQuery(Handle *stream) { return entry([&] { context_of_stream(stream).wait(); }); }

API cuStreamWaitEvent(Handle *stream, Handle *event, unsigned) {
  return entry([&] {
    checked(event);
    context_of_stream(stream).check();
  });
}

API cuEventCreate(Handle **event, unsigned) { return entry([&] { *event = create_handle(); }); }

API cuEventDestroy(Handle *event) { return entry([&] { destroy_handle(event); }); }
ALSO_AS_V2(cuEventDestroy);

API cuEventRecord(Handle *event, Handle *stream) {
  return entry([&] {
    if (checked(event).context != &context_of_stream(stream))
      fail(INVALID_HANDLE, "an event of device %d is recorded on a stream of another", event->context->device);
    event->context->check();
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    event->recorded_at = std::chrono::duration<double, std::milli>(now).count();
  });
}

API cuCtxRecordEvent(Context *context, Handle *event) {
  return entry([&] {
    if (checked(event).context != checked(context)) fail(INVALID_HANDLE, "an event is recorded in another context");
    context->check();
  });
}

// The device waits, and the host does not.
API cuCtxWaitEvent(Context *context, Handle *event) {
  return entry([&] {
    checked(event);
    checked(context)->check();
  });
}

API cuEventSynchronize(Handle *event) { return entry([&] { count_and_wait(*checked(event).context); }); }

API cuEventQuery(Handle *event) { return entry([&] { checked(event).context->wait(); }); }

API cuEventElapsedTime(float *milliseconds, Handle *start, Handle *end) {
  return entry([&] { *milliseconds = checked(end).recorded_at - checked(start).recorded_at; });
}

// Memory

API cuMemAlloc(u64 *address, u64 size) {
  return entry([&] { *address = allocate_on_device(Kind::DEVICE, current_context(), size); });
}
ALSO_AS_V2(cuMemAlloc);

API cuMemAllocManaged(u64 *address, u64 size, unsigned) {
  return entry([&] { *address = allocate_on_device(Kind::MANAGED, current_context(), size); });
}

API cuMemFree(u64 address) {
  return entry([&] {
    current_context();
    if (address) release_at(address, Kind::DEVICE, Kind::MANAGED);
  });
}
ALSO_AS_V2(cuMemFree);

API cuMemHostAlloc(u64 *address, u64 size, unsigned flags) {
  constexpr unsigned WRITE_COMBINED = 4;
  return entry([&] {
    *address = allocate(Kind::PINNED, current_context().device, size).address;
    standin_counts.pinned_allocations++;
    standin_counts.write_combined_allocations += bool(flags & WRITE_COMBINED);
  });
}

API cuMemFreeHost(u64 address) {
  return entry([&] {
    current_context();
    if (address) release_at(address, Kind::PINNED, Kind::PINNED);
  });
}

API cuMemHostRegister(void *data, u64 size, unsigned) {
  return entry([&] { register_host_memory(current_context().device, data, size); });
}
ALSO_AS_V2(cuMemHostRegister);

API cuMemHostUnregister(u64 address) {
  return entry([&] {
    current_context();
    release_at(address, Kind::REGISTERED, Kind::REGISTERED);
  });
}

API cuMemHostGetDevicePointer(u64 *address, u64 on_host, unsigned) {
  return entry([&] {
    if (!device_bytes(current_context(), on_host, 1).is_on_host) fail(INVALID_VALUE);
    *address = on_host;
  });
}
ALSO_AS_V2(cuMemHostGetDevicePointer);

API cuMemGetInfo(u64 *available, u64 *total) {
  return entry([&] {
    *total = device_capacity();
    *available = *total - std::min(*total, bytes_in_use(current_context().device));
  });
}
ALSO_AS_V2(cuMemGetInfo);

API cuMemPrefetchAsync(u64, u64, int, Handle *stream) { return entry([&] { current_context_for(stream); }); }

// A pool keeps nothing, so each allocation from one counts as an allocation from the driver.
API cuMemPoolCreate(Handle **pool, const void *) { return entry([&] { *pool = create_handle(); }); }

API cuMemPoolDestroy(Handle *pool) { return entry([&] { destroy_handle(pool); }); }

API cuMemPoolSetAttribute(Handle *pool, int, void *) { return entry([&] { checked(pool); }); }

API cuMemPoolTrimTo(Handle *pool, u64) { return entry([&] { checked(pool); }); }

API cuMemAllocFromPoolAsync(u64 *address, u64 size, Handle *pool, Handle *stream) {
  return entry([&] {
    current_context_for(stream);
    *address = allocate_on_device(Kind::DEVICE, *checked(pool).context, size);
  });
}

API cuMemFreeAsync(u64 address, Handle *stream) {
  return entry([&] {
    current_context_for(stream);
    release_at(address, Kind::DEVICE, Kind::DEVICE);
  });
}

// Copies and fills

API cuMemcpyAsync(u64 to, u64 from, u64 size, Handle *stream) {
  return copy(DEVICE_TO_DEVICE, to, from, size, stream, false);
}

API cuMemcpyHtoDAsync(u64 to, u64 from, u64 size, Handle *stream) {
  return copy(HOST_TO_DEVICE, to, from, size, stream, false);
}
ALSO_AS_V2(cuMemcpyHtoDAsync);

API cuMemcpyDtoHAsync(u64 to, u64 from, u64 size, Handle *stream) {
  return copy(DEVICE_TO_HOST, to, from, size, stream, false);
}
ALSO_AS_V2(cuMemcpyDtoHAsync);

API cuMemcpyDtoDAsync(u64 to, u64 from, u64 size, Handle *stream) { return cuMemcpyAsync(to, from, size, stream); }
ALSO_AS_V2(cuMemcpyDtoDAsync);

API cuMemcpyHtoD(u64 to, u64 from, u64 size) { return copy(HOST_TO_DEVICE, to, from, size, nullptr, true); }
ALSO_AS_V2(cuMemcpyHtoD);

API cuMemcpyDtoH(u64 to, u64 from, u64 size) { return copy(DEVICE_TO_HOST, to, from, size, nullptr, true); }
ALSO_AS_V2(cuMemcpyDtoH);

API cuMemcpyDtoD(u64 to, u64 from, u64 size) { return cuMemcpyAsync(to, from, size, nullptr); }
ALSO_AS_V2(cuMemcpyDtoD);

API cuMemsetD8Async(u64 address, u8 value, u64 count, Handle *stream) { return fill(address, value, count, stream); }

API cuMemsetD16Async(u64 address, u16 value, u64 count, Handle *stream) { return fill(address, value, count, stream); }

API cuMemsetD32Async(u64 address, u32 value, u64 count, Handle *stream) { return fill(address, value, count, stream); }

// Modules and launches

API cuModuleLoadData(Module **module, const char *text) {
  return entry([&] {
    *module = parse_module(text, current_context().device).release();
    modules.insert(*module);
    for (auto &[name, kernel] : (*module)->kernels) kernels.insert(&kernel);
  });
}

// The options ask for logs, and the stand-in's go to stderr.
API cuModuleLoadDataEx(Module **module, const char *text, unsigned, int *, void **) {
  return cuModuleLoadData(module, text);
}

API cuModuleUnload(Module *module) {
  return entry([&] {
    current_context();
    for (auto &[name, kernel] : checked(module).kernels) kernels.erase(&kernel);
    modules.erase(module);
    delete module;
  });
}

API cuModuleGetFunction(Kernel **kernel, Module *module, const char *name) {
  return entry([&] {
    auto found = checked(module).kernels.find(name);
    if (found == module->kernels.end()) fail(NOT_FOUND);
    *kernel = &found->second;
  });
}

API cuModuleGetGlobal(u64 *address, u64 *size, Module *module, const char *name) {
  return entry([&] {
    auto found = checked(module).variables.find(name);
    if (found == module->variables.end() || !found->second.address) fail(NOT_FOUND);
    if (address) *address = found->second.address;
    if (size) *size = found->second.size;
  });
}
ALSO_AS_V2(cuModuleGetGlobal);

API cuFuncSetAttribute(Kernel *kernel, int attribute, int value) {
  constexpr int MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
  return entry([&] {
    if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES) fail(NOT_SUPPORTED, "attribute %d of a function", attribute);
    if (u64(value) > MOST_SHARED_BYTES) fail(INVALID_VALUE);
    checked(kernel).most_dynamic_shared_bytes = value;
  });
}

API cuLaunchKernel(Kernel *kernel, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y, u32 block_z,
                   u32 shared_bytes, Handle *stream, void **arguments, void **extra) {
  return entry([&] {
    Context &context = current_context_for(stream);
    if (checked(kernel).module->device != context.device)
      fail(INVALID_HANDLE, "a kernel of device %d is launched on device %d", kernel->module->device, context.device);
    if (extra) fail(NOT_SUPPORTED, "packed arguments of a kernel");
    Launch launch{*kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments};
    check_limits(launch);
    count_launch(launch.grid.count(), launch.block.count());
    if (context.fault) return;
    try {
      if (take_injected_fault()) fail(ILLEGAL_ADDRESS, "an injected fault, in %s", kernel->name.c_str());
      if (!getenv("STANDIN_SKIP_KERNELS")) run_grid(launch);
    } catch (const Failure &failure) {
      report(failure);
      context.fault = failure.code;
    }
  });
}
