#include "loader/binding.h"

#include "knowledge/libraries.h"

namespace gpuwhy {
namespace {

class Scope {
 public:
  Scope(const Process& process, size_t group) : group_(group) {
    for (const size_t index : process.scope_of(group)) {
      const Loaded& file = process.files()[index];
      const DynamicSymbols* symbols = file.loads() ? process.system().symbols(*file.object) : nullptr;
      if (symbols != nullptr) members_.emplace_back(index, symbols);
      // What the driver's libraries define is known by its name.
      if (symbols == nullptr && !has_role(file.name, LibraryRole::driver)) is_whole_ = false;
    }
  }

  size_t group() const { return group_; }
  bool is_whole() const { return is_whole_; }

  std::optional<size_t> definer_of(const SymbolUse& symbol, size_t user) const {
    for (const auto& [index, symbols] : members_) {
      if (!(symbol.is_copy && index == user) && symbols->find(symbol.name, symbol.version)) return index;
    }
    return std::nullopt;
  }

 private:
  size_t group_;
  std::vector<std::pair<size_t, const DynamicSymbols*>> members_;
  bool is_whole_ = true;
};

}  // namespace

void for_each_binding(const Process& process, size_t first,
                      const std::function<void(const Binding&)>& visit) {
  std::unique_ptr<Scope> scope;
  for (size_t user = first; user < process.files().size(); ++user) {
    const Loaded& file = process.files()[user];
    const DynamicSymbols* symbols = file.loads() ? process.system().symbols(*file.object) : nullptr;
    if (symbols == nullptr) continue;
    if (!scope || scope->group() != file.group) scope = std::make_unique<Scope>(process, file.group);
    for (const SymbolUse& symbol : symbols->uses()) {
      const bool stays_home = symbol.is_own && file.object->info.binds_to_itself;
      visit({user, symbol, stays_home ? user : scope->definer_of(symbol, user), scope->is_whole()});
    }
  }
}

}  // namespace gpuwhy
