#pragma once

#include "survey/binaries.h"

namespace gpuwhy {

// Takes the Python environments below a folder as such, and the other binaries one by one. Returns the
// archives that it came upon.
std::vector<std::string> gather_folder(Gathering& gathering, const std::string& folder, Interest interest);

}  // namespace gpuwhy
