#include "machine/machine.h"

#include "base/format.h"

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

}  // namespace gpuwhy
