// Limits on input, each far above what real files bring. docs/formats.md lists them for users.
#pragma once

#include <cstdint>

namespace gpuwhy::limits {

constexpr uint64_t image_size = 1ULL << 30;
constexpr uint64_t units_in_section = 500'000;
constexpr uint64_t images_in_unit = 1024;
constexpr uint64_t entry_header_size = 16 << 20;  // a device link names all its inputs there
constexpr uint64_t name_length = 4096;
constexpr uint64_t search_path_length = 128 << 10;
constexpr uint64_t dynamic_names = 1 << 20;  // of libraries, folders and versions, together
constexpr uint64_t damage_reports = 100;
constexpr int archive_depth = 4;

// All that may be unpacked from one file. Real libraries unpack to at most ten times their size.
constexpr uint64_t unpacked_total(uint64_t file_size) { return image_size + 64 * file_size; }

}  // namespace gpuwhy::limits
