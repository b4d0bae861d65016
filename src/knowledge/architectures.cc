#include "knowledge/architectures.h"

#include <algorithm>

#include "knowledge/table.h"

namespace gpuwhy {

const std::vector<Architecture>& architectures() {
  static const auto rows = load_table("architectures", [](const TableRow& row) {
    return Architecture{.capability = row.capability("capability"),
                        .family = row.text("family"),
                        .cards = row.text("cards"),
                        .first_toolkit = row.version("first_toolkit"),
                        .last_toolkit = row.optional_version("last_toolkit"),
                        .last_driver_branch = row.optional_version("last_driver_branch"),
                        .is_tegra = row.yes("tegra"),
                        .renamed_to = row.capability("renamed_to")};
  });
  return rows;
}

const Architecture* find_architecture(Capability capability) {
  const auto found = std::ranges::lower_bound(architectures(), capability, {}, &Architecture::capability);
  return found != architectures().end() && found->capability == capability ? &*found : nullptr;
}

bool is_tegra(Capability capability) {
  const Architecture* architecture = find_architecture(capability);
  return architecture != nullptr && architecture->is_tegra;
}

}  // namespace gpuwhy
