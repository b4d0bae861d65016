// fmt's formatting engine is compiled once, in format.cc; every other file sees only its small core.
#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuwhy {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <typename... T>
std::string formatted(fmt::format_string<const T&...> pattern, const T&... values) {
  return format_arguments(pattern, fmt::make_format_args(values...));
}

}  // namespace gpuwhy
