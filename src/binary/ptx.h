// PTX is text that the driver compiles for the GPU at hand. It opens with `.version` and `.target`, and then
// declares functions and variables. Only that outer level is read; bodies are skipped by their braces.
#pragma once

#include <optional>
#include <string_view>

#include "binary/program.h"

namespace gpuwhy {

struct PtxContents {
  Version version;
  Target target;
  Symbols symbols;
};

// No answer if `text` ends before its comments do.
std::optional<bool> starts_like_ptx(std::string_view text);

// Reads up to the first NUL. Throws FormatError.
PtxContents read_ptx(std::string_view text);

}  // namespace gpuwhy
