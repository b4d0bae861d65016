// Asks the real driver about the real GPUs.
#pragma once

#include "machine/helper.h"
#include "machine/machine.h"

namespace gpuwhy {

Machine probe_machine(const HelperSetup& setup);

// The helper's side of it.
void report_cuda();
void report_nvml();

}  // namespace gpuwhy
