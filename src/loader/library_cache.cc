#include "loader/library_cache.h"

#include "base/bytes.h"
#include "binary/limits.h"

namespace gpuwhy {
namespace {

constexpr std::string_view old_signature = "ld.so-1.7.0";
constexpr std::string_view new_signature = "glibc-ld.so.cache1.1";

LibraryCache read_entries(const ByteView& entries, uint64_t entry_size, const ByteView& strings) {
  LibraryCache cache;
  uint64_t text_size = 0;
  for (uint64_t at = 0; at < entries.size(); at += entry_size) {
    const std::string_view name = strings.text(entries.u32(at + 4), limits::name_length);
    const std::string_view path = strings.text(entries.u32(at + 8), limits::name_length);
    if ((text_size += name.size() + path.size()) > 8 * strings.size())
      entries.reject("its names overlap too much");
    cache.emplace(name, CachedLibrary{std::string(path), entries.u32(at),
                                      entry_size > 12 && entries.u64(at + 16) != 0});
  }
  return cache;
}

}  // namespace

LibraryCache parse_library_cache(std::string_view bytes) {
  try {
    ByteView file(bytes, "ld.so.cache");
    // Up to glibc 2.31 the old table comes first, and the new one lies where its strings begin.
    if (bytes.starts_with(old_signature)) {
      const ByteView entries = file.slice(16, 12ULL * file.u32(12), "ld.so.cache");
      const std::string_view rest = bytes.substr(16 + entries.size());
      const size_t newer = rest.substr(0, 8 + new_signature.size()).find(new_signature);
      if (newer == std::string_view::npos) return read_entries(entries, 12, {rest, "ld.so.cache"});
      file = {rest.substr(newer), "ld.so.cache"};
    }
    if (!file.bytes().starts_with(new_signature)) return {};
    return read_entries(file.slice(48, 24ULL * file.u32(20), "ld.so.cache"), 24, file);
  } catch (const FormatError&) {
    return {};
  }
}

}  // namespace gpuwhy
