// Putting numbers and lists into sentences.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

// "12,345"
std::string with_commas(uint64_t number);
// "1 kernel", "2,048 kernels"
std::string count_of(uint64_t number, std::string_view noun);
// "512 B", "3.4 kB", "542 MB"
std::string size_text(uint64_t bytes);

std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
// "a, b or c", with `last_word` in place of "or"
std::string join_in_words(std::vector<std::string> items, std::string_view last_word);
// "a, b and 7 more"
std::string join_at_most(std::vector<std::string> items, size_t most);

}  // namespace gpuwhy
