#include "loader/listing.h"

#include "base/demangle.h"
#include "base/text.h"
#include "loader/binding.h"

namespace gpuwhy {

LibraryListing list_libraries(const Process& process, const std::optional<std::string>& symbol_pattern) {
  LibraryListing listing;
  for (size_t index = 0; index < process.files().size(); ++index) {
    const Loaded& file = process.files()[index];
    listing.libraries.push_back({.file = file, .shadows = process.shadowed_by(index)});
    if (file.object == nullptr) continue;
    listing.libraries.back().real_path = file.object->file.path;
    listing.libraries.back().defect = file.defect.empty() ? file.object->defect : file.defect;
  }
  if (!symbol_pattern) return listing;
  listing.bindings.emplace();
  for_each_binding(process, 0, [&](const Binding& binding) {
    const SymbolUse& symbol = binding.symbol;
    if (!matches_pattern(symbol.name, *symbol_pattern) &&
        !matches_pattern(demangle(symbol.name), *symbol_pattern))
      return;
    listing.bindings->push_back({binding.user, std::string(symbol.name),
                                 symbol.version != nullptr ? symbol.version->name : "", binding.definer,
                                 symbol.is_weak});
  });
  return listing;
}

}  // namespace gpuwhy
