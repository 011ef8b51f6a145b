// What tests can do to the stand-in that they cannot do to a GPU. `tests/support/standin.py` calls these.
#pragma once
#include "common.h"

EXPORTED Result standin_set_order(const char *order);
EXPORTED const char *standin_order();
EXPORTED void standin_inject_fault();  // Into the next launch.
EXPORTED Result standin_clear_faults();

bool take_injected_fault();
