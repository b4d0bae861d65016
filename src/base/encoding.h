#pragma once

#include <string>
#include <string_view>

namespace gpuwhy {

// Text as editors and shells save it (UTF-8, UTF-16 or UTF-32 in either byte order, with or without a byte
// order mark) as UTF-8 with no mark, and without a terminal's colours. Any other bytes pass through
// unchanged.
std::string decode_text(std::string_view saved);

}  // namespace gpuwhy
