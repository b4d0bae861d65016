// Fixes that several rules offer, with this user's GPU and versions in them.
#pragma once

#include <string>
#include <vector>

#include "rules/situation.h"

namespace gpuwhy {

// How to get machine code for this GPU into the file.
std::vector<std::string> rebuild_fixes(const Situation& situation);

// Updating the driver, where some driver for this GPU is new enough, and otherwise an older toolkit.
std::vector<std::string> driver_fixes(const Situation& situation, const Version& cuda_needed);

// "driver 550.54.14 or newer (CUDA 12.4)"
std::string driver_for(const Version& cuda, bool on_windows);

}  // namespace gpuwhy
