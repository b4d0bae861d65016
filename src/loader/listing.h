// What `libs` shows of a process, as plain data.
#pragma once

#include "loader/process.h"

namespace gpuwhy {

struct ListedLibrary {
  Loaded file;
  std::string real_path;
  std::string defect;
  std::vector<std::pair<std::string, Place>> shadows;
};

struct ListedBinding {
  size_t user;
  std::string symbol;
  std::string version;
  std::optional<size_t> definer;
  bool is_weak;
};

struct LibraryListing {
  std::vector<ListedLibrary> libraries;  // in load order; the first is the file itself
  std::optional<std::vector<ListedBinding>> bindings;
};

// With a pattern, also where the symbols whose names hold it bind.
LibraryListing list_libraries(const Process& process, const std::optional<std::string>& symbol_pattern);

}  // namespace gpuwhy
