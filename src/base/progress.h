#pragma once

#include <cstddef>
#include <functional>

namespace gpuwhy {

// Told how many steps of a long job are done, from any thread.
using Progress = std::function<void(size_t done, size_t total)>;

}  // namespace gpuwhy
