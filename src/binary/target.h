#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwhy {

// A compute capability, numbered as in nvcc's targets: 86 is 8.6 and 120 is 12.0.
struct Capability {
  int number = 0;

  int major_number() const { return number / 10; }
  int minor_number() const { return number % 10; }
  std::string dotted() const;
  std::string sm() const;
  bool is_plausible() const { return number >= 10 && number <= 999; }

  auto operator<=>(const Capability&) const = default;
};

// In the order in which the driver prefers them, least first.
enum class Suffix { none, family, exact };

// What an image was compiled for.
struct Target {
  Capability capability;
  Suffix suffix = Suffix::none;

  // From "90a", with no "sm_" before it.
  static std::optional<Target> parse(std::string_view text);
  // "90a"
  std::string text() const;

  auto operator<=>(const Target&) const = default;
};

}  // namespace gpuwhy
