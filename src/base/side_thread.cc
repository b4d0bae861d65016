#include "base/side_thread.h"

#include <system_error>
#include <utility>

namespace gpuwhy {

SideThread::SideThread() {
  try {
    thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  } catch (const std::system_error&) {
    // Under a limit on threads, the caller does the jobs.
  }
}

void SideThread::start(std::function<void()> job) {
  wait();
  if (!thread_.joinable()) return job();
  const std::lock_guard lock(mutex_);
  job_ = std::packaged_task<void()>(std::move(job));
  result_ = job_.get_future();
  has_job_.notify_one();
}

void SideThread::wait() {
  if (result_.valid()) result_.get();
}

void SideThread::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_job_.wait(lock, stop, [this] { return job_.valid(); })) std::exchange(job_, {})();
}

}  // namespace gpuwhy
