#include "machine/machine.h"

#include <algorithm>

#include "base/format.h"
#include "machine/inventory.h"

namespace gpuwhy {

std::string Gpu::label() const {
  return name.empty() ? capability.sm() : formatted("{} ({})", name, capability.sm());
}

std::string Driver::label() const {
  return release ? "driver " + release->text() : "a driver for CUDA " + cuda.text();
}

const std::string* Machine::variable(std::string_view name) const {
  const auto found = variables.find(name);
  return found != variables.end() ? &found->second : nullptr;
}

std::string Device::value(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? "" : found->value;
}

}  // namespace gpuwhy
