#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "binary/program.h"

namespace gpuwhy {

struct Input {
  std::string path;
  Result<Program> program;  // its headers only
  bool is_from_folder = false;
};

// Visits each named file, and each file below a named folder that is in one of our formats. One at a time, so
// that memory does not grow with their number.
void for_each_input(const std::vector<std::string>& paths, const std::function<void(Input)>& visit);

}  // namespace gpuwhy
