#include "machine/machine.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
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

std::optional<Version> release_in_name(std::string_view library) {
  std::string_view name = file_name(library);
  const std::optional<Version> release = consume(name, "libcuda.so.") ? Version::parse(name) : std::nullopt;
  return release && release->major_number() >= 100 ? release : std::nullopt;
}

}  // namespace gpuwhy
