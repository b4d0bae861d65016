#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/version.h"
#include "binary/target.h"

namespace gpuwhy {

struct Architecture {
  Capability capability;
  std::string_view family;
  std::string_view cards;  // well-known ones; empty for an architecture that few people meet
  Version first_toolkit;
  std::optional<Version> last_toolkit;
  std::optional<Version> last_driver_branch;
  bool is_tegra = false;
  Capability renamed_to;  // 0 if it never was
};

// Oldest first.
const std::vector<Architecture>& architectures();
// Null for one that is newer than the tables.
const Architecture* find_architecture(Capability capability);
bool is_tegra(Capability capability);

}  // namespace gpuwhy
