// Runs a grid: its blocks one after another, and in each the warps from barrier to barrier.
#pragma once
#include "program.h"

struct Launch {
  Kernel &kernel;
  Size3 grid, block;
  u64 dynamic_shared_bytes;
  void **arguments;
};

// "forward", "reverse", or a seed. Returns whether it was one of these.
bool set_order(const char *order);
const char *current_order();

// The driver refuses at once what the first throws. What the second throws is a fault of the device.
void check_limits(const Launch &launch);
void run_grid(const Launch &launch);
