// The catalogue's patterns, which docs/catalogue.md describes, in RE2's terms.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "logs/key_finder.h"

namespace gpuwhy {

std::string as_regular_expression(std::string_view pattern);

// Runs of letters and digits. Once all else is taken out of it, every match holds one of each list.
using KeyChoices = std::vector<std::vector<std::string>>;
KeyChoices keys_of(std::string_view pattern);
size_t shortest_key(const std::vector<std::string>& keys);

// False only if the text lacks words that every match holds. Far quicker than compiling the pattern.
bool may_match(std::string_view pattern, const ShortText& text);

}  // namespace gpuwhy
