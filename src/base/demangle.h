#pragma once

#include <string>
#include <string_view>

namespace gpuwhy {

// A C++ symbol as it reads in source. One too long to spell out is cut to "ns::name<...>", and anything
// else comes back unchanged.
std::string demangle(std::string_view symbol);

}  // namespace gpuwhy
