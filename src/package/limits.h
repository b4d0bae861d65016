// docs/packages.md states these.
#pragma once

#include <cstdint>

namespace gpuwhy::limits {

constexpr uint64_t package_members = 2'000'000;
constexpr uint64_t package_index = 128 << 20;
constexpr uint64_t member_path_length = 4096;
constexpr uint64_t member_path_depth = 100;
constexpr uint64_t package_text = 64 << 20;
constexpr uint64_t image_json = 4 << 20;
constexpr uint64_t image_layers = 1000;
constexpr int package_depth = 3;

// Of a package and all that is nested in it. Real ones unpack to at most twenty times their size.
constexpr uint64_t package_unpacked(uint64_t packed_size) { return (512 << 20) + 100 * packed_size; }

}  // namespace gpuwhy::limits
