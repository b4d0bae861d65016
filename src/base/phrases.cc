#include "base/phrases.h"

#include "base/format.h"

namespace gpuwhy {

std::string with_commas(uint64_t number) {
  if (number < 1000) return std::to_string(number);
  return formatted("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string count_of(uint64_t number, std::string_view noun) {
  return formatted("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return formatted("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1000;
  for (const char* unit : {"kB", "MB"}) {
    if (value < 999.5) return formatted("{:.{}f} {}", value, value < 9.95 ? 1 : 0, unit);
    value /= 1000;
  }
  return formatted("{:.1f} GB", value);
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::string join_in_words(std::vector<std::string> items, std::string_view last_word) {
  if (items.size() < 2) return join(items);
  const std::string last = std::move(items.back());
  items.pop_back();
  return formatted("{} {} {}", join(items), last_word, last);
}

std::string join_at_most(std::vector<std::string> items, size_t most) {
  if (items.size() <= most) return join(items);
  const size_t rest = items.size() - most;
  items.resize(most);
  return formatted("{} and {} more", join(items), with_commas(rest));
}

}  // namespace gpuwhy
