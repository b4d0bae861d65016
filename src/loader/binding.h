#pragma once

#include <functional>
#include <optional>

#include "loader/process.h"

namespace gpuwhy {

struct Binding {
  size_t user;
  const SymbolUse& symbol;
  std::optional<size_t> definer;
  bool scope_is_whole;  // false if a library that might define it does not load
};

// Visits each symbol that the files from `first` on ask the loader to bind.
void for_each_binding(const Process& process, size_t first, const std::function<void(const Binding&)>& visit);

}  // namespace gpuwhy
