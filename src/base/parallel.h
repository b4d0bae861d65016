#pragma once

#include <cstddef>
#include <functional>

namespace gpuwhy {

// Calls `work(0)` to `work(count - 1)` on all cores. An exception is thrown again here, at the end.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

// Calls `worker` once on each core, or on `most` of them, for work that keeps scratch memory between items.
void parallel_workers(size_t most, const std::function<void()>& worker);

}  // namespace gpuwhy
