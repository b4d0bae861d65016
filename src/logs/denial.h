// Someone who says that something is not the trouble has not reported it.
#pragma once

#include <string_view>

namespace gpuwhy {

// Of what follows `before`: a program's message, or a complaint in prose.
bool is_denied(std::string_view before, bool is_prose);

}  // namespace gpuwhy
