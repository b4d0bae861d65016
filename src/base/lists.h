#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

template <typename List, typename Item>
bool holds(const List& list, const Item& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

// For short lists whose order matters.
inline void add_once(std::vector<std::string>& list, std::string_view item) {
  if (!holds(list, item)) list.emplace_back(item);
}

template <typename Item>
void sort_and_drop_repeats(std::vector<Item>& list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

template <typename List>
bool starts_with_any(std::string_view text, const List& prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

}  // namespace gpuwhy
