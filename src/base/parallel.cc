#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/system.h"

namespace gpuwhy {

void parallel_workers(size_t most, const std::function<void()>& worker) {
  std::mutex mutex;
  std::exception_ptr error;
  const auto guarded = [&] {
    try {
      worker();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!error) error = std::current_exception();
    }
  };
  {
    static const size_t cores = usable_cores();
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min(cores, most)) helpers.emplace_back(guarded);
    } catch (const std::system_error&) {
      // Under a limit on threads, those that did start share the work.
    }
    guarded();
  }
  if (error) std::rethrow_exception(error);
}

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  parallel_workers(count, [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  });
}

}  // namespace gpuwhy
