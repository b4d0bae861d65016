#include "base/bytes.h"

#include "base/format.h"

namespace gpuwhy {

FormatError::FormatError(std::string_view structure, uint64_t offset, std::string_view problem)
    : std::runtime_error(formatted("{} at offset {:#x}: {}", structure, offset, problem)) {}

void throw_out_of_bounds(std::string_view structure, uint64_t origin, uint64_t available, uint64_t offset,
                         uint64_t size) {
  const uint64_t remaining = offset < available ? available - offset : 0;
  throw FormatError(structure, origin + offset,
                    formatted("needs {} bytes, but only {} remain", size, remaining));
}

std::string_view ByteView::c_string(uint64_t offset) const {
  const size_t end = bytes_.find('\0', offset);
  if (end == std::string_view::npos)
    throw FormatError(structure_, origin_ + offset, "a name runs past its end");
  return bytes_.substr(offset, end - offset);
}

std::string_view ByteView::text(uint64_t offset, uint64_t longest) const {
  if (!has(offset, 0)) throw_out_of_bounds(structure_, origin_, bytes_.size(), offset, 1);
  const std::string_view rest = bytes_.substr(offset, longest);
  return rest.substr(0, rest.find('\0'));
}

size_t find_bytes(std::string_view haystack, std::string_view needle, size_t from) {
  if (needle.size() < 2) return haystack.find(needle, from);
  // One byte recurs too often in machine code for memchr to pay. Testing the first two and the last in
  // blocks, with no branch, lets the compiler vectorise.
  constexpr size_t block = 128;
  const size_t last = needle.size() - 1;
  const char first_byte = needle[0];
  const char second_byte = needle[1];
  const char last_byte = needle[last];
  for (; fits_within(haystack.size(), from, block + last); from += block) {
    const char* bytes = haystack.data() + from;
    uint8_t any = 0;
    for (size_t i = 0; i < block; ++i) {
      any |= static_cast<uint8_t>(static_cast<uint8_t>(bytes[i] == first_byte) &
                                  static_cast<uint8_t>(bytes[i + 1] == second_byte) &
                                  static_cast<uint8_t>(bytes[i + last] == last_byte));
    }
    if (any == 0) continue;
    const size_t hit = haystack.substr(from, block + last).find(needle);
    if (hit != std::string_view::npos) return from + hit;
  }
  return haystack.find(needle, from);
}

}  // namespace gpuwhy
