#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwhy {

// Up to three dotted numbers, compared as integers: 570.124.06 is newer than 570.26. A number that is not
// given compares as 0.
class Version {
 public:
  Version() = default;
  explicit Version(int major) : numbers_{major, 0, 0}, digits_{1, 0, 0} {}
  Version(int major, int minor) : numbers_{major, minor, 0}, digits_{1, 1, 0} {}
  static std::optional<Version> parse(std::string_view text);
  // From CUDA's own encoding, in which 12040 is 12.4.
  static Version from_cuda_number(int number) { return {number / 1000, number % 1000 / 10}; }

  int major_number() const { return numbers_[0]; }
  int minor_number() const { return numbers_[1]; }
  bool has_minor() const { return digits_[1] > 0; }
  // As it was written, leading zeros included.
  std::string text() const;

  // Older on the numbers that both give, so "525" is not known to be older than 525.60.13.
  bool is_surely_older_than(const Version& other) const;

  bool operator==(const Version& other) const { return numbers_ == other.numbers_; }
  std::strong_ordering operator<=>(const Version& other) const { return numbers_ <=> other.numbers_; }

 private:
  std::array<int, 3> numbers_{};
  std::array<unsigned char, 3> digits_{};
};

}  // namespace gpuwhy
