#pragma once

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace gpuwhy {

// A value, or a sentence for the user that says why there is none.
template <typename T>
using Result = tl::expected<T, std::string>;

inline tl::unexpected<std::string> failure(std::string why) { return tl::unexpected(std::move(why)); }

}  // namespace gpuwhy
